import json

import pytest

from sessiond.client.display.redaction import MASK, Redactor

BODY = "Zx9Qw7Lk2Mn4Pq8Rs1Tv5Yb3"


def redacted(value):
    redactor = Redactor()
    redactor.learn(value)
    return redactor.redact(value)


@pytest.mark.parametrize(
    "shape",
    [
        *(f"{prefix}%s" for prefix in "sk- sk-proj- ghp_ github_pat_ glpat- xoxb- hf_ sk_live_ AIza ya29.".split()),
        "eyJhbGciOiJIUzI1NiJ9.%s.c2ln",
        "-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----",
        "export AWS_SECRET_ACCESS_KEY=a/%s+b",
        "DB_PASSWORD='a %s'",
        '{"apiKey": "%s"}',
        "password: %s",
        "my password is %s.",
        "curl -H 'Authorization: Bearer %s'",
        "Authorization: Basic %s==",
        "postgres://me:%s@db/shop",
        "https://host/x?access_token=%s&page=2",
        "tool --token %s",
        "DB_PASSWORD=a&b(c);%s",
        'password: "$%s"',
        "postgres://app:p@%s@db",
        "password: `%s`",
        "**Password:** %s",
        'os.environ["MY_API_KEY"] = "%s"',
        'api_key: str = "%s"',
        "OPENAI_KEY=%s",
        "SECRET_KEY_BASE=%s",
        "Server=db;Pwd=%s;User Id=me",
        "Cookie: sessionid=%s",
        "<password>%s</password>",
        "curl -u admin:%s host",
        '{"auth": "%s"}',
        "client-key-data: %s",
        "- name: DB_PASSWORD\n  value: %s",
    ],
)
def test_a_secret_is_masked_in_text_and_inside_json_in_text(shape):
    text = f"Before\n{shape % BODY}\nafter"
    plain, nested = redacted(text), redacted(json.dumps({"text": text}))
    assert BODY[:6] not in plain + nested and MASK in plain
    assert plain.startswith("Before\n") and plain.endswith("\nafter")
    assert json.loads(nested)["text"].endswith("\nafter")


@pytest.mark.parametrize(
    "text",
    [
        "task-runner-configuration and risk-assessment-2026",
        "max_tokens = 100000, input_tokens: 1234567",
        'token = os.environ["TOKEN"]',
        "api_key=settings.api_key, password: string",
        "TOKEN=$GITHUB_TOKEN; secret = load_secret(path)",
        "commit 3f9a1c2e7b40d58e61aa09c43f9a1c2e7b40d58e",
        "It begins with -----BEGIN OPENSSH PRIVATE KEY----- and then has the key",
        "self.api_key = api_key; next_token = current_token",
        "Unexpected token: identifier. Use bearer authentication",
        'credentials: "same-origin", GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json PWD=/home/me',
        "The token is expired; see https://host:8080/a@b",
    ],
)
def test_ordinary_text_stays(text):
    assert redacted(text) == text


def test_a_secret_is_masked_wherever_it_turns_up_again():
    found = redacted([{"client_secret": BODY, "seq": 3}, f"Names: {BODY}", f"A title {BODY[:9]}…"])
    assert found == [{"client_secret": MASK, "seq": 3}, f"Names: {MASK}", f"A title {MASK}…"]


@pytest.mark.parametrize("text", ["DB_PASSWORD=%s", 'password = "%s"', "mysql://root:%s@db"])
def test_a_password_that_is_a_plain_word_is_masked_where_it_is_set(text):
    assert redacted(text % "swordfish") == text % MASK
