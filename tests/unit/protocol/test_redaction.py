import json

import pytest

from sessiond.protocol.secrets.redaction import MASK, Redactor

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
        "SESSION_KEY=%s",
        "the db password for prod is %s",
        "https://me@corp.example:%s@host/",
        "SECRET_KEY_BASE=%s",
        "Server=db;Pwd=%s;User Id=me",
        "Cookie: sessionid=%s",
        "<password>%s</password>",
        "curl -u admin:%s host",
        '{"auth": "%s"}',
        "client-key-data: %s",
        "- name: DB_PASSWORD\n  value: %s",
        '{"name": "API_TOKEN", "value": "%s"}',
        '<add key="ApiKey" value="%s"/>',
        "password: >-\n  %s",
        "API_KEY_PROD=%s",
        "stripe_key: %s",
        "API key: %s",
        "x-api-key: %s",
        "APP_KEY=base64:%s=",
        "aws_secret_access_key     = %s",
        "aws configure set aws_secret_access_key %s",
        "//registry.example/:_authToken=%s",
        "define('DB_PASSWORD', '%s');",
        'password = "a\\"b %s"',
        'password="%s',
        "PASSWORD=a\\b<%s",
        "machine host login me password %s",
        "mysql -u root -p%s shop",
        "docker login -u me -p %s",
        "redis://:%s@cache:6379",
        "postgres://me:a/%s@db",
        "https://%s@git.example/repo.git",
        "https://blob.example/a?sv=2024&sig=%s%%3D",
        "AccountName=a;AccountKey=%s==;EndpointSuffix=b",
        '{"Authorization": "Bearer %s"}',
        "İİİ token=%s",
        "key: %s",
        "my key is %s",
        'api_keys = ["Qw7Lk2Mn4Pq8Rs1Tv5", "%s"]',
        "tokens:\n  - Qw7Lk2Mn4Pq8Rs1Tv5\n  - %s",
        "Here is the token:\n\n```\n%s\n```",
        "app:%s@tcp(db:3306)/shop",
        "     1→-----BEGIN PRIVATE KEY-----\n     2→MIIEvQIBADANBgkqhkiG9w0B\n     3→%s\n(cut short)",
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
        'password = input("Password: ") or getpass("Again: ")',
        'url = "/a?token=" + token + "&page=2"',
        "secret = base64.b64decode(data); token := oauth2.Token{}",
        "class Login:\n    password: str\n    token: Uint8Array\n    secret: SecretStr\n",
        "connect(user=user, password=secret, token=token2)",
        "password=db_password\nconnect(\n    password=from_vault\n)",
        'SORT_KEY = "created_at"; TOKEN_URL=https://host/oauth2/token',
        '{"token": "identifier", "password": "Enter your password", "cache_key": "3f9a1c2e7b40d58e"}',
        "export ANTHROPIC_API_KEY=sk-ant-... OPENAI_API_KEY=your-key-here",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Store the password SHA-256 hashed, and the token base64-encoded; see token src/auth2.py:12",
        "Use --password to give it. docker run -u 1000:1000 -p 80:80 app",
        '<div id="sk-container-id-1">',
        "--- PASS: TestLogin2 (0.01s)",
        "key: 3f9a1c2e-7b40-d58e-61aa-09c43f9a1c2e, cache key: 3f9a1c2e7b40d58e61aa09c4",
        'tokens = ["ident", "plus"]; PASSWORD_HASHER=argon2; passwords: [first, second]',
        "secret:\n  secretName: tls2-cert\npassword:\n  sha256sum2: x",
    ],
)
def test_ordinary_text_stays(text):
    assert redacted(text) == text


def test_a_secret_is_masked_wherever_it_turns_up_again():
    found = redacted([{"client_secret": BODY, "seq": 3}, f"Names: {BODY}", f"A title {BODY[:9]}…"])
    assert found == [{"client_secret": MASK, "seq": 3}, f"Names: {MASK}", f"A title {MASK}…"]


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=%s",
        'password = "%s"',
        "mysql://root:%s@db",
        "db:\n  password: %s\n  port: 5432",
        "+  password: %s",
        "config.yml:12:  password: %s",
        "PASS=%s",
        "db_password=super_secret_%s",
        "db:\n  password: my_%s\n  port: 5432",
        "[client]\npassword = %s\n",
        'export GITHUB_TOKEN="%s"',
        "  POSTGRES_PASSWORD: my_%s",
        "spring.datasource.password=secret%s",
        'password: "Correct Horse %s"',
        "host=db password=%s dbname=shop",
        "tool --password %s --verbose",
        "CREATE USER app WITH PASSWORD '%s';",
    ],
)
def test_a_password_that_is_a_plain_word_is_masked_where_it_is_set(text):
    found = redacted(text % "swordfish")
    assert "swordfish" not in found and found.endswith(MASK + text.partition("%s")[2])


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ("passwords: [hunter1, hunter2]", "hunter"),
        ("DB_PASSWORD_PROD=hunter2", "hunter"),
        ("DB_PASSWORD=SUPER_SECRET", "SUPER"),
        ("Authorization: Basic YTpiYw==", "YTpi"),
        ({"key": BODY}, BODY),
        ({"password": {"value": "hunter2"}}, "hunter"),
        (["mysql", "--password", "hunter2"], "hunter"),
        (["DB_PASSWORD=swordfish", "Log in with swordfish"], "sword"),
        (["DB_PASSWORD=83749201", "Type 83749201"], "8374"),
        (["postgres://app:p%40ss1word@db", "It is p@ss1word"], "1word"),
    ],
)
def test_a_secret_is_left_nowhere(value, secret):
    assert secret not in json.dumps(redacted(value))


def test_a_stock_password_and_a_sessions_key_stay_where_they_are_no_secret():
    others = ["Restart postgres", {"id": "session-1", "key": BODY}]
    assert redacted(["POSTGRES_PASSWORD=postgres", *others]) == [f"POSTGRES_PASSWORD={MASK}", *others]


def test_secrets_that_begin_alike_or_are_long_are_masked_whole():
    secrets = ["hunter2", "hunter2!a", "hunter2!a-longer", BODY * 40]
    found = redacted([*({"password": secret} for secret in secrets), " z ".join(secrets) + " hunter2!az"])
    assert found[-1] == " z ".join([MASK] * 4) + f" {MASK}z"


def test_each_secret_is_counted_once():
    redactor = Redactor()
    redactor.redact([f"sk-ant-{BODY} twice: sk-ant-{BODY}", f"sk-ant-{BODY[:9]}…", "DB_PASSWORD=swordfish"])
    assert redactor.count == 2


def test_a_picture_stays_whole_and_no_field_hides_a_key():
    picture = "data:image/png;base64," + "A" * 1000 + f"/AIza{BODY}"
    assert redacted({"url": picture, "type": f"ghp_{BODY}"}) == {"url": picture, "type": MASK}


@pytest.mark.timeout(60)
def test_what_would_take_a_quadratic_search_minutes_is_masked():
    backslashes = f'password="{BODY}' + "\\" * 500_000
    assert BODY not in redacted(backslashes)
    tokens = [f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}" for number in range(1, 5000)]
    found = redacted([f"GET /a?token={token} 200, as {token}" for token in tokens])
    assert set(found) == {f"GET /a?token={MASK} 200, as {MASK}"}
