import pytest

from loopwatch.analysis.secrets import mask_secrets

ORDINARY = r"""
token = lexer.next()
token = tokens[i + 1]
password: str
password: Optional[str] = None
def login(user: str, password: str) -> Token:
password = getpass.getpass("Password: ")
password = os.environ["DB_PASSWORD"]
password = request.form.get("password")
connect(password=password, token=self.token)
connect(password=args.password)
self.api_key = api_key
api_key = ""
PASSWORD_FIELD = "password"
password_file = "/run/secrets/db"
token_type = "bearer"
token = "identifier"
if token == "(":
max_tokens = 4096
tokenizer = "cl100k_base"
key = "user_id"
cache_key = "a1b2c3d4e5f6a7b8c9d0"
sorted(rows, key=len)
print("password: " + masked)
raise ValueError("password must be 8 characters or longer")
const token = await getToken();
const { password, token } = req.body;
password: z.string().min(8),
accessToken: string;
apiKey: process.env.API_KEY,
headers: { Authorization: `Bearer ${token}` }
Password string `json:"password"`
token, err := scanner.Next()
let token: Token<'a> = self.peek()?;
pub secret: Vec<u8>,
this.password = password;
char *token = strtok(line, ",");
password: ${DB_PASSWORD}
token: ${{ secrets.GITHUB_TOKEN }}
export API_KEY=$API_KEY
OPENAI_API_KEY=<your-key>
usage: deploy --token TOKEN
postgres://ann:${PASSWORD}@db/shop
fmt.Sprintf("%s:%s@tcp(%s:%d)/shop", user, word, host, port)
ann:${DB_WORD}@tcp(db:3306)/shop
sql.Open("mysql", "root@tcp(db:3306)/shop")
%[1]s:%[2]s@tcp(db)/shop
root@tcp(db:3306)/a,root@tcp(db2:3306)/b
import { cart } from "@/lib/cart";
{alias:{shop:"@/shop"}}
mysql://root@tcp(db:3306)/shop
jdbc:mysql://root@tcp(db:3306)/shop
GET http://localhost:5173/src/@/components/Cart.vue
GET localhost:5173/src/@/main
node:internal/loader@/app/cart.js
.logo{background:url(@/assets/logo.png)}
out = rows[i:i+size]@(weights.T)
mean = rows[i:i+size]@(weights)/size
square = lambda x:x.T@(a@x)
alu.v:12:always@(posedge clk)
test:src/**/*.@(js|ts)
mailto:ann@tcpip.example.test
image:debug@tcpdump
http://localhost:8080/users/@me
git@example.test:shop/api.git
mkdir -p build/output
docker run -u 1000:1000 -p 8080:80 shop
commit 3f786850e387550fdab836ed7e6dc881de23001b
sha256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
id = "123e4567-e89b-12d3-a456-426614174000"
key: 123e4567-e89b-12d3-a456-426614174000
PWD=/home/ann/shop
src/auth/token.py:12: error: Name "secret" is not defined
src/auth/password.ts:12:5 - error TS2304
tests/test_auth.py::test_password PASSED
--- PASS: TestToken2 (0.00s)
PASS src/token.test.js
SyntaxError: Unexpected token '}'
Unexpected token: punc
KeyError: 'password'
TypeError: login() missing 1 required positional argument: 'password'
password authentication failed for user "ann"
The password is incorrect.
Don't log the token, use the secret manager instead.
a pattern to pass to 'go list'
Pass `timeout=5` to `get`.
renamed `pwd` to `password`
login(user, password)
call("getUserByIdV2ForOAuth2AppWithRetries")
Invalid --api-key format: empty
Token: '#d0d0d0',
class="sk-fading-circle-container"
-----BEGIN PUBLIC KEY-----
""".strip().split("\n")


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text
