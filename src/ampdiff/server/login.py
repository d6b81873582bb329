"""How a browser presents the token: once, from a form or a link's fragment, in exchange for a cookie.

A fragment never reaches a server or its logs, and the page takes it out of the address bar, so a link that is
copied later holds no secret.
"""

import base64
import hashlib
import hmac

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

PATH = "/login"

_COOKIE_LASTS_S = 30 * 86400
_SCRIPT = """
const form = document.forms[0], problem = document.querySelector("[role=alert]");
const wrong = "That is not this server's token.";
// People paste the whole link, or the whole line that holds it.
function tokenIn(text) {
  const inLink = text.match(/#token=([\\w.~%-]+)/)?.[1];
  try { return inLink ? decodeURIComponent(inLink) : text.trim(); } catch { return inLink; }
}
async function signIn(text) {
  const token = tokenIn(text);
  if (!/^[ -~]+$/.test(token)) return void (problem.textContent = wrong);
  const headers = {Authorization: "Bearer " + token};
  const reply = await fetch("/login", {method: "POST", headers}).catch(() => null);
  if (reply && reply.ok) location.pathname === "/login" ? location.replace("/") : location.reload();
  else problem.textContent = !reply ? "The server did not answer."
    : reply.status === 401 ? wrong : await reply.text();
}
function useLink() {
  if (!location.hash.startsWith("#token=")) return;
  const link = location.hash;
  history.replaceState(null, "", location.pathname);
  signIn(link);
}
form.onsubmit = event => { event.preventDefault(); signIn(document.getElementById("token").value); };
onhashchange = useLink;
useLink();
"""
_PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to ampdiff</title>
<link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
form {{ display: grid; gap: .75rem; max-width: 26rem; margin: 20vh auto 0; padding: 0 1rem }}
h1, p {{ margin: 0 }}
input, button {{ font: inherit; padding: .5rem }}
[role=alert] {{ color: light-dark(#b3261e, #ffb4ab) }}
</style>
<form>
<h1>ampdiff</h1>
<label for="token">Paste the link or the token that the server printed, or the value of AMPDIFF_TOKEN.</label>
<input id="token" type="password" autocomplete="current-password" required autofocus>
<button>Sign in</button>
<p role="alert"></p>
</form>
<script>{_SCRIPT}</script>
</html>
"""
_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; form-action 'none';"
    f" script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'"
)


def page(status: int, headers: dict[str, str]) -> Response:
    return HTMLResponse(_PAGE, status, headers | {"Content-Security-Policy": _POLICY})


def _cookie(request: Request, token: str) -> tuple[str, str]:
    """Browsers send a cookie to every port of a host. So it is named for ours, and is not the token itself."""
    port = (request.scope.get("server") or ["", 0])[1]
    return f"ampdiff_{port}", hmac.new(token.encode(), b"browser", "sha256").hexdigest()


def grant(request: Request, token: str) -> Response:
    response = Response(status_code=204)
    over_tls = request.headers.get("origin", "").startswith("https://")
    response.set_cookie(*_cookie(request, token), _COOKIE_LASTS_S, httponly=True, secure=over_tls)
    return response


def is_signed_in(request: Request, token: str) -> bool:
    """The cookie counts for our own pages' requests, and for a link that someone follows."""
    name, value = _cookie(request, token)
    is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    return (is_ours or is_link) and hmac.compare_digest(
        request.cookies.get(name, "").encode(), value.encode()
    )
