from sessiond.state.context.providers.formats import FORMATS
from support.talk import user


def test_our_own_format_drops_only_the_bookkeeping():
    message = user(seq=1, _sd={"once": "key", "given": {"role": "user"}, "own": 1})
    assert FORMATS["sessiond"].prepare(message) == user(seq=1, _sd={"own": 1})
