import pytest


@pytest.fixture
def write(home):
    def save(data, name="talk.txt"):
        path = home / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return save
