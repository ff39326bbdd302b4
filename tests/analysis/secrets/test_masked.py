import ast
import json

import pytest

from loopwatch.analysis.secrets import MASK, MAX_JUDGED_PLACES, mask_secrets, secret_values, secrets_quoted_in
from tests.analysis.secrets.samples import HEX, KEY_LINES, PASSWORD, TOKENS, generated, key_block

# @@ stands for the secret.
PLACES = r"""
DB_PASSWORD = "@@"
password='@@'
self.api_key = "@@"
password: str = "@@"
password: SecretStr = SecretStr("@@")
config["password"] = "@@"
connect(host="db", password="@@", port=5432)
def login(user, password="@@"):
if password == "@@":
os.environ.get("API_TOKEN", "@@")
os.environ["SECRET_KEY"] = "@@"
const clientSecret = `@@`;
const key = process.env.API_KEY || '@@';
const apiKey: string = "@@";
{ accessToken: '@@', retries: 3 }
password := "@@"
var dbPassword string = "@@"
const API_KEY: &str = "@@";
let password = String::from("@@");
private static final String PASSWORD = "@@";
source.setPassword("@@");
props.put("password", "@@");
#define WIFI_PASSWORD "@@"
char password[] = "@@";
const char *api_key = "@@";
'password' => '@@',
{"user": "ann", "password": "@@"}
{\"client_secret\": \"@@\"}
{'token': '@@'}
password: @@
  - POSTGRES_PASSWORD=@@
spring.datasource.password=@@
aws_secret_access_key = @@
export GITHUB_TOKEN=@@
PGPASSWORD=@@ psql -h db
ENV API_KEY @@
//example.test/:_authToken=@@
<password>@@</password>
<add key="ApiKey" value="@@" />
Server=db;User Id=sa;Password=@@;Encrypt=true
deploy --token @@ --force
deploy --password=@@
mysql -u root -p@@ shop
curl -u ann:@@ https://example.test
docker login -u ann -p @@
sshpass -p @@ ssh db
redis-cli -a @@ ping
get(url, auth=("ann", "@@"))
smtp.login("ann@example.test", "@@")
request.SetBasicAuth(user, "@@")
DriverManager.getConnection(url, "root", "@@");
jwt.sign({ id, role }, '@@', options);
API_KEYS = ["@@", "@@"]
API_KEY = ("@@" "@@")
set `DB_PASSWORD` to `@@`
postgres://ann:@@@db.example.test:5432/shop
redis://:@@@localhost
sql.Open("mysql", "ann:@@@tcp(db:3306)/shop")
ann:@@@/shop
"ann:@@@/shop?parseTime=true"
ann:@@@tcp/shop
ann:@@@cloudsql-mysql(shop:eu:db)/shop
sql.Open("mysql", user+":@@@tcp(db:3306)/shop")
$(USER):@@@tcp(db)/shop
%USER%:@@@tcp(db)/shop
<user>:@@@/shop
ann:@@@(db:3306)/shop
ann:@@@tcp6([::1]:3306)/shop
ann:@@@cloudsql(shop:eu:db)/shop
DSN=ann:@@@unix(/run/mysqld.sock)/shop
https://example.test/v1?api_key=@@&page=2
Authorization: Bearer @@
curl -H "X-Api-Key: @@" https://example.test
headers = {"Authorization": "Basic @@"}
CREATE USER ann IDENTIFIED BY '@@';
CREATE ROLE ann WITH PASSWORD '@@';
No, the password is @@.
use the api key @@ instead
invalid token: @@
machine example.test login ann password @@
+DB_PASSWORD = "@@"
`password = "@@"` was removed
sasl.jaas.config=PlainLoginModule required username="ann" password="@@";
""".strip().split("\n")


@pytest.mark.parametrize("place", PLACES)
def test_a_value_is_masked_by_its_place_and_nothing_else_changes(place):
    for secret in (PASSWORD, "hunter2x9", generated(32), generated(40, HEX), generated(300)):
        assert mask_secrets(place.replace("@@", secret, 1)) == place.replace("@@", MASK, 1)


@pytest.mark.parametrize("kind", TOKENS)
def test_an_issued_token_is_masked_anywhere(kind):
    for place in ("@@", "401 for @@, retrying", 'f("@@")', "a\\n@@", "\x1b[31m@@\x1b[0m", "Größe İ @@ ✓"):
        assert mask_secrets(place.replace("@@", TOKENS[kind])) == place.replace("@@", MASK)


@pytest.mark.parametrize(
    "secret",
    ["swordfish", "correct horse battery staple", "p@$$w0rd!#", 'a\\"b-c9x', "пароль-секрет", "1234"],
)
def test_a_quoted_password_may_be_anything(secret):
    assert mask_secrets(f'password = "{secret}"') == f'password = "{MASK}"'


@pytest.mark.parametrize(
    "layout",
    [
        "password: |\n  @@\nport: 1",
        "- name: DB_PASSWORD\n  value: @@\n",
        'API_KEY = (\n    "@@"\n)',
        'const password =\r\n  "@@";',
    ],
)
def test_a_value_on_the_next_line(layout):
    assert mask_secrets(layout.replace("@@", PASSWORD)) == layout.replace("@@", MASK)


@pytest.mark.parametrize("kind", ["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "])
@pytest.mark.parametrize(
    "lay_out",
    [
        "\n".join,
        "\r\n".join,
        lambda lines: json.dumps({"private_key": "\n".join(lines)}),
        lambda lines: "\n".join(f"+{line}" for line in lines),
        lambda lines: "\n".join(f'    "{line}\\n" +' for line in lines),
        lambda lines: "\n".join(lines[:3]),
        lambda lines: "\n".join(lines[2:]),
    ],
    ids=["plain", "crlf", "json", "diff", "literals", "no end", "no start"],
)
def test_a_private_key_goes_and_its_lines_stay(kind, lay_out):
    text = lay_out(key_block(kind))
    masked = mask_secrets(text)
    assert not any(line[2:12] in masked for line in KEY_LINES)
    assert masked.count("\n") == text.count("\n")


def test_all_cookies_of_a_header_go():
    assert mask_secrets(f"Cookie: lang=en; sid={PASSWORD}\nHost: a") == f"Cookie: {MASK}\nHost: a"


def test_masked_code_and_data_still_parse():
    ast.parse(mask_secrets(f'PASSWORD = "{PASSWORD}"\nKEY = """{chr(10).join(key_block())}"""\n'))
    masked = mask_secrets(json.dumps({"password": 123456, "token": PASSWORD}))
    assert json.loads(masked) == {"password": 0, "token": MASK}


@pytest.mark.parametrize(
    ("quoted", "masked"),
    [
        (f"`{PASSWORD}` became `x`", f"`{MASK}` became `x`"),
        (f"use `{PASSWORD[:9]}…`", f"use `{MASK}…`"),
        (f"use {PASSWORD[:9]}", f"use {MASK}"),
        (f"assert '{PASSWORD[:7]}...{PASSWORD[-7:]}' == ''", f"assert '{MASK}...{MASK}' == ''"),
        ("a made-up example", "a made-up example"),
    ],
)
def test_a_known_value_is_masked_bare_and_cut_short(quoted, masked):
    assert mask_secrets(quoted, secret_values(f'PASSWORD = "{PASSWORD}"')) == masked


def test_a_known_value_is_masked_in_its_escaped_form():
    assert mask_secrets(json.dumps('ab"cd\\ef9'), ['ab"cd\\ef9']) == f'"{MASK}"'


def test_only_the_secrets_that_a_message_may_quote_are_looked_up():
    source = f'import os\nPASSWORD = (\n  "{PASSWORD}")\n\n\nAPI_KEY = "swordfish"\n'
    assert secrets_quoted_in(f"login refused for {PASSWORD}", source) == [PASSWORD]
    assert secrets_quoted_in("invalid literal: 'swordfish'", source) == ["swordfish"]
    assert secrets_quoted_in("name 'total_price' is not defined", source) == []


def test_a_long_generated_string_needs_no_name():
    assert mask_secrets(f'Client("{generated(40)}")') == f'Client("{MASK}")'


def test_past_the_bound_on_judging_every_sign_is_masked():
    harmless = "key\n" * MAX_JUDGED_PLACES
    assert mask_secrets(f'{harmless}db.password = "{PASSWORD}"\nx = 1') == f"{harmless}db.{MASK}\nx = 1"
