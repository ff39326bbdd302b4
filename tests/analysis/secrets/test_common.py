"""Made-up secrets of common issuers, and in common places, stay out of every output."""

import base64
import string

import orjson
import pytest

from loopwatch.analysis.secrets import mask_secrets, secret_values
from tests.analysis.secrets.samples import ALPHANUMERIC, HEX, generated
from tests.driver import Driver, bash, edit, failure

UPPER = string.ascii_uppercase + string.digits
WORD = generated(14)
BASE64 = f"{generated(13)}/{generated(12)}+{generated(13, seed=1)}"
PASSWORD = f"Gr4nite!{generated(6)}"
HEX_KEY = generated(32, HEX)
UUID = "-".join(generated(length, HEX, seed) for seed, length in enumerate((8, 4, 4, 4, 12)))

# Each is a prefix and the rest, so that no scanner takes this file for a leak.
ISSUERS = {
    "Airtable": ("pat", f"{generated(14)}.{generated(64, HEX)}"),
    "Alibaba": ("LTAI", generated(20)),
    "Azure AD": (generated(3) + "8Q~", generated(34)),
    "Bitbucket": ("ATBB", generated(32)),
    "Brevo": ("xkeysib-", f"{generated(64, HEX)}-{generated(16)}"),
    "Buildkite": ("bkua_", generated(40, HEX)),
    "CircleCI": ("CCIPAT_", f"{generated(22)}_{generated(40, HEX)}"),
    "Clojars": ("CLOJARS_", generated(60, HEX)),
    "Cargo": ("cio", generated(32)),
    "Discord": ("MT", f"{generated(24)}.{generated(6)}.{generated(38)}"),
    "Doppler": ("dp.pt.", generated(43)),
    "Doppler service": ("dp.st.prd.", generated(43)),
    "Dropbox": ("sl.", generated(136, ALPHANUMERIC + "-_")),
    "Dynatrace": ("dt0c01.", f"{generated(24, UPPER)}.{generated(64, UPPER)}"),
    "Facebook": ("EAAG", generated(150)),
    "Figma": ("figd_", generated(40)),
    "Fly": ("fo1_", generated(43)),
    "Google refresh": ("1//0", generated(100, ALPHANUMERIC + "-_")),
    "Heroku": ("HRKU-", UUID),
    "HubSpot": ("pat-na1-", UUID),
    "JFrog": ("AKCp", generated(69)),
    "LangSmith": ("lsv2_pt_", f"{generated(32, HEX)}_{generated(10, HEX)}"),
    "Mailchimp": (generated(32, HEX), "-us14"),
    "Mapbox": ("sk.eyJ1", f"{generated(60)}.{generated(22)}"),
    "Netlify": ("nfp_", generated(36)),
    "New Relic": ("NRAK-", generated(27, UPPER)),
    "Notion": ("ntn_", generated(46)),
    "NuGet": ("oy2", generated(43, string.ascii_lowercase + string.digits)),
    "NVIDIA": ("nvapi-", generated(64, ALPHANUMERIC + "-_")),
    "1Password": ("ops_eyJ", generated(200)),
    "Pinecone": ("pcsk_", f"{generated(6)}_{generated(63)}"),
    "PlanetScale": ("pscale_pw_", generated(43)),
    "Postman": ("PMAK-", f"{generated(24, HEX)}-{generated(34, HEX)}"),
    "Pulumi": ("pul-", generated(40, HEX)),
    "Render": ("rnd_", generated(28)),
    "Resend": ("re_", f"{generated(8)}_{generated(24)}"),
    "SonarQube": ("squ_", generated(40, HEX)),
    "Sourcegraph": ("sgp_", generated(40, HEX)),
    "Tailscale": ("tskey-auth-", f"{generated(12)}-{generated(32)}"),
    "Terraform Cloud": (generated(14) + ".atlasv1.", generated(67)),
    "an issuer that is not listed": ("acme_live_", generated(40)),
}
PLACES = [
    ("a.py", 'url = "https://a.blob.core.windows.net/c?sv=2022-11-02&sig=@@"', generated(43) + "%3D"),
    ("a.py", 'url = "https://a.s3.amazonaws.com/c?X-Amz-Signature=@@&b=1"', generated(64, HEX)),
    ("a.py", 'url = "https://a.azurewebsites.net/api/f?code=@@"', generated(54) + "=="),
    ("a.py", 'url = "https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/@@/c"', generated(32, HEX)),
    ("a.py", 'session = boto3.Session(key_id, "@@")', BASE64),
    ("a.py", 'bot.run("@@")', "".join(ISSUERS["Discord"])),
    ("a.py", 'box = Fernet(b"@@")', generated(43) + "="),
    ("a.py", 'mnemonic = "@@"', "ripple cactus anchor velvet orbit maple"),
    ("A.cs", 'var login = new NetworkCredential("ann", "@@");', WORD),
    ("A.java", 'String url = "jdbc:oracle:thin:ann/@@@db:1521:shop";', WORD),
    ("v.tf", 'variable "db_password" {\n  type    = string\n  default = "@@"\n}', WORD),
    ("s.yaml", "kind: Secret\ndata:\n  DATABASE_URL: @@", base64.b64encode(WORD.encode() * 2).decode()),
    ("s.yaml", 'stringData:\n  host: db\n  login: "@@"\nkind: Secret', WORD),
    ("s.yaml", "DBPassword:\n  Type: String\n  Default: @@", WORD),
    ("config", "    client-key-data: @@", base64.b64encode(f"-----BEGIN {generated(90)}".encode()).decode()),
    (".pgpass", "db.example.com:5432:shop:ann:@@", WORD),
    (".pgpass", "*:*:*:ann:@@", WORD),
    (".netrc", "machine example.com login ann password @@", WORD),
    ("redis.conf", "requirepass @@", WORD),
    ("wpa.conf", 'psk="@@"', WORD),
    ("wg.conf", "PresharedKey = @@", BASE64 + "abc="),
    ("a.ps1", '$p = ConvertTo-SecureString "@@" -AsPlainText', WORD),
    ("a.sh", "doppler run -t @@ -- npm start", "".join(ISSUERS["Doppler"])),
    ("a.sh", "echo @@ | docker login -u ann --password-stdin", WORD),
    ("a.sh", "echo 'ann:@@' | chpasswd", WORD),
    ("a.sh", "keytool -list -storepass @@", WORD),
    ("a.sh", "openssl pkcs12 -in a.p12 -passin pass:@@", WORD),
    ("a.sh", "sqlcmd -S db -U sa -P @@", WORD),
    ("a.sh", "ldapsearch -D cn=ann -w @@", WORD),
    ("a.sh", "unzip -P @@ a.zip", WORD),
    ("a.sh", "smbclient //a/b -U ann%@@", WORD),
    ("a.sh", "ssh-keygen -t ed25519 -N @@", WORD),
    ("a.sh", "gh secret set DEPLOY --body @@", WORD),
    ("a.sh", "htpasswd -b users ann @@", WORD),
    ("a.sh", "twine upload -u ann -p @@ dist/*", PASSWORD),
    ("a.sh", "dotnet nuget push a.nupkg -k @@", UUID),
    ("a.sh", "kubectl create secret generic db --from-literal=url=@@", PASSWORD),
    ("a.sh", "aws ssm put-parameter --type SecureString --value @@", PASSWORD),
    ("a.sh", "npm config set //a.example/:_authToken @@", UUID),
    ("a.sh", "vault login @@", f"s.{generated(24)}"),
    ("a.sh", "sqlplus ann/@@@db", WORD),
    ("a.sh", "rabbitmqctl add_user ann @@", PASSWORD),
    ("a.sh", "echo @@ | sudo -S make install", PASSWORD),
    ("a.sh", "export MISTRAL=@@", generated(32)),
    ("a.yml", "password: ${DB_PASSWORD:@@}", PASSWORD),
    ("a.yml", "- POSTGRES_PASSWORD=${POSTGRES_PASSWORD:-@@}", PASSWORD),
    ("a.plist", "<key>ApiSecret</key>\n<string>@@</string>", PASSWORD),
    ("a.xml", '<string name="api_key">@@</string>', HEX_KEY),
    ("a.md", "| admin password | `@@` |", PASSWORD),
    ("a.exs", 'signing_salt: "@@"', WORD),
    ("a.sql", "INSERT INTO users VALUES ('ann', '$2b$12$@@');", generated(53)),
    ("a.php", "$db = new PDO('mysql:host=db', 'ann', '@@');", PASSWORD),
    ("a.php", "$db = mysqli_connect('db', 'ann', '@@', 'shop');", PASSWORD),
    ("a.js", 'createHmac("sha256", "@@")', PASSWORD),
    ("a.js", 'const wallet = new Wallet("0x@@");', generated(64, HEX)),
    ("a.js", 'fetch("https://api.example/v1?appid=@@&q=x")', HEX_KEY),
    ("a.py", 'client = Client(account, "@@")', HEX_KEY),
    ("a.py", 'totp = pyotp.TOTP("@@")', generated(32, string.ascii_uppercase + "234567")),
    ("a.py", 'hmac.new(b"@@", body, sha256)', PASSWORD),
    ("a.go", 'smtp.PlainAuth("", "ann", "@@", host)', PASSWORD),
    ("A.java", 'store.load(in, "@@".toCharArray());', PASSWORD),
    ("a.sh", "curl -b 'sid=@@' localhost/me", f"s%3A{generated(24)}"),
    ("a.sh", "vercel deploy --prod -t @@", generated(24)),
    ("a.sh", "cast block --rpc-url https://eth-mainnet.g.alchemy.com/v2/@@", generated(32)),
    ("a.log", "token @@ has expired", generated(40, HEX)),
    (".env", "SMTP_PASS=@@", " ".join(generated(4, string.ascii_lowercase, seed) for seed in range(4))),
    ("a.ts", "await page.fill('#password', '@@');", PASSWORD),
    ("a.ts", "await page.getByLabel('Password').fill('@@');", PASSWORD),
    ("a.js", """cy.get('[name="password"]').type('@@');""", PASSWORD),
    ("a.js", 'accounts: ["0x@@"],', generated(64, HEX)),
    ("credentials", "aws_session_token = @@", f"{generated(20)}+/{generated(40)}/{generated(200, seed=1)}="),
]
CASES = [*PLACES, *(("a.sh", "deploy @@ now", "".join(parts)) for parts in ISSUERS.values())]


@pytest.mark.parametrize(("path", "template", "secret"), CASES)
def test_a_secret_reaches_no_output(path, template, secret):
    blank, filled = template.replace("@@", "TODO", 1), template.replace("@@", secret, 1)
    corrected = edit("agent", None, blank, path), edit("user", blank, filled, path)
    ways = [
        [*corrected, edit("agent", filled, blank, path)],
        [failure(1, path, f"bad value '{secret}'", filled)] * 3,
        [bash(filled, f"error: {filled}" if "\n" not in filled else "error", 1)] * 4,
    ]
    outputs = [Driver().send(*events) for events in ways]
    assert outputs[0] and outputs[1]
    for text in (mask_secrets(filled), orjson.dumps(outputs).decode()):
        assert not any(secret[at : at + 12] in text for at in range(len(secret) - 11))


@pytest.mark.parametrize(
    ("sentence", "word", "is_secret"),
    [
        ("log in with admin / @@", "Maple-tree73", True),
        ("use @@ as the password", "Maple-tree73", True),
        ("the hosting key is @@.", UUID, True),
        ("the login of request @@ failed", UUID, False),
        ("the key is @@", "user_id_v2", False),
        ("the login broke in commit @@", generated(40, HEX), False),
        ("the integrity is @@", f"sha512-{generated(86)}==", False),
    ],
)
def test_a_prompt_hands_over_a_secret(sentence, word, is_secret):
    prompt = {"tool": "Prompt", "text": f"No, that is wrong, {sentence.replace('@@', word)}"}
    [correction] = Driver().send(edit("agent", None, "a = 1\n"), prompt)
    assert (word not in orjson.dumps(correction).decode()) == is_secret


def test_nearly_every_generated_string_is_told_by_its_look():
    values = [generated(40, ALPHANUMERIC + "+/", seed) for seed in range(1000)]
    assert sum(value in mask_secrets(f'connect("{value}")') for value in values) <= 5


@pytest.mark.parametrize(
    "text",
    [
        "kind: ConfigMap\ndata:\n  mode: production1\n---\nkind: Secret\nmetadata:\n  name: shop1",
        'variable "password_length" {\n  default = "sixteen16"\n}',
        f'"integrity": "sha512-{generated(86)}=="',
        f"id = msg_{generated(24)}",
        '"src/components/Cart2/LineItem/V3/index"',
        "tar -P -xf shop.tar && grep -w total2 cart.py && echo done | tee log",
        'connect("db-server1", "shop") or createHmac("HmacSHA256", key)',
        "${PASSWORD:?is not set} ${TOKEN:0:4}",
        f'checkout("{generated(40, HEX)}")',
        "cart.py:1204:total:int:0 + 1",
    ],
)
def test_what_only_resembles_them_is_left_alone(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize("word", ["development", "Production", "postgres", "LOCALHOST"])
def test_a_plain_word_is_masked_only_under_its_name(word):
    source = f'SECRET_KEY = "{word}"'
    assert word not in mask_secrets(source)
    assert mask_secrets(f"NODE_ENV={word}", secret_values(source)) == f"NODE_ENV={word}"


@pytest.mark.parametrize("value", ["xkqzvwrtpl", "correcthorsebatterystaple", "hunter22", "sunShine"])
def test_other_values_become_known(value):
    assert value not in mask_secrets(f"got {value}", secret_values(f'PASSWORD = "{value}"'))
