import pytest

from sessiond.client.display.masking import PersonalRedactor


def redacted(value, *elsewhere):
    redactor = PersonalRedactor()
    redactor.learn([value, *elsewhere])
    return redactor.redact(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd /home/ann/shop; ls /Users/bob.", "cd ~/shop; ls ~."),
        ("PATH=/home/ann/bin:/var/home/b-c/bin:/root/bin", "PATH=~/bin:~/bin:~/bin"),
        ("file:///home/ann/a.txt and gcc -I/home/bob/include", "file://~/a.txt and gcc -I~/include"),
        (r"C:\Users\Jane Doe\x and c:/users/bob is", r"~\x and ~ is"),
        (
            r'{"a": "C:\\Users\\ann\\x", "b": "one\n/home/bob/y\n\/home\/eve\/z"}',
            r'{"a": "~\\x", "b": "one\n~/y\n~\/z"}',
        ),
        ("/mnt/c/Users/ann/x /c/Users/bob/y", "~/x ~/y"),
        ("?path=%2Fhome%2Fann%2Fshop", "?path=~%2Fshop"),
        (".claude/projects/-home-ann-shop/1.jsonl", ".claude/projects/~-shop/1.jsonl"),
        ("sessions/--Users-ann-shop--/ C--Users-bob-shop -home-eve-x", "sessions/~-shop--/ ~-shop ~-x"),
        ("/home/ann.lee/x, projects/-home-ann-lee-x, --- a/home/ann.lee/x", "~/x, projects/~-x, --- a~/x"),
        ("/home/ann/x /home/anna/y /home/ann-marie/z", "~/x ~/y ~/z"),
        ("打开/home/ann/x \x1b[1m/home/bob/y", "打开~/x \x1b[1m~/y"),
        ("Read(//Users/ann/**), and in a title …/ann", "Read(/~/**), and in a title ~"),
        ("/home/josé/x", "~/x"),
    ],
)
def test_a_home_is_masked(text, expected):
    assert redacted(text) == expected


def test_this_machines_home_is_masked_wherever_it_is(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/people/a_b")
    assert redacted("/srv/people/a_b/x -srv-people-a-b-x /srv/people/a_bc") == "~/x ~-x /srv/people/a_bc"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann <ann.lee+x@mail.example.co.uk>, bob@example.com.", "Ann <[EMAIL-1]>, [EMAIL-2]."),
        ("[a](mailto:Ann@Example.org) ann@example.org: hi", "[a](mailto:[EMAIL-1]) [EMAIL-1]: hi"),
        ("'o'brien@example.ie' _ann@example.org_", "'[EMAIL-1]' _[EMAIL-2]_"),
        (r"one\nann@example.org\ntwo", r"one\n[EMAIL-1]\ntwo"),
        (
            "https://example.com/?to=ann%40example.org&cc=x%20bob@example.org",
            "https://example.com/?to=[EMAIL-1]&cc=x%20[EMAIL-2]",
        ),
        ("1+ann@users.noreply.github.com 99@163.com", "[EMAIL-1] [EMAIL-2]"),
        ("请联系ann@example.org谢谢 jürgen@müller.de", "请联系[EMAIL-1]谢谢 [EMAIL-2]"),
        ("ann@example.org.json, ann@example.de(Ann)", "[EMAIL-1].json, [EMAIL-2](Ann)"),
        ("Write to ann@exam…", "Write to [EMAIL]…"),
    ],
)
def test_an_address_is_masked(text, expected):
    assert redacted(text) == expected


def test_a_title_that_ends_within_an_address_is_masked():
    assert redacted({"title": "Write to annabel.l…"}, "annabel.lee@example.org") == {"title": "Write to [EMAIL]…"}


@pytest.mark.parametrize(
    "text",
    [
        "git@github.com:shop/api.git ssh://git@github.com/shop/api ssh -T git@github.com",
        "scp a deploy@example.com:/srv; https://ann@example.com/x",
        "pkg@1.2.3 @scope/pkg@1.2.3-rc.final pkg@latest actions/checkout@v4 mod@v0.1.0-beta.one image@sha256:ab",
        '@app.route("/")\n+@pytest.mark.slow\n-@functools.cache x\\n@pytest.fixture',
        "icon@2x.min.png getty@tty1.service y = x@self.weight + a@b.T + a@np.eye(2) + a@b.dot(c) HEAD@{1}",
        "https://example.com/home/about src/home/view.go ./home/x /home/index.html /Users/Shared/x GET /Users/123",
        "--home-dir --home-dir-name my-home-page-url </root> /rootfs/x /a/root/b /home and /home/$USER",
        "data:image/png;base64," + "A+/home/ann/" * 100,
    ],
)
def test_what_only_looks_so_stays(text):
    assert redacted(text) == text


@pytest.mark.parametrize("unit", ["a@", "a.", "@a.b", "/home/", "\\", "-home-", "a@b-", "/home/a ", "C:\\Users\\a b "])
def test_a_long_run_is_got_through(unit):
    assert redacted(f"/home/ann {unit * 30_000} ann@example.org").startswith("~ ")
