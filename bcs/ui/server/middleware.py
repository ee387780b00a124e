"""ASGI middleware around every route, ours and Streamlit's."""

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bcs.ui.server import DEFAULT_PAGE, PAGES
from bcs.ui.server.address import get_base_path
from bcs.ui.server.streamlit_compat import is_host_allowed

# Health checks use the machine's IP address as the host, and the reply holds no data.
HEALTH_PATH = "/_stcore/health"
# Streamlit serves the default page at the root only.
PAGE_PATHS = {f"/{title.lower()}": "/" if title == DEFAULT_PAGE else f"/{title}" for title in PAGES}


def get_app_path(scope: Scope) -> str:
    """Return the request's path without `server.baseUrlPath`."""
    return scope["path"].removeprefix(get_base_path())


class AllowedHostsMiddleware:
    """Apply `server.allowedHosts` to every request; Streamlit applies it to its WebSocket only."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler: ASGIApp
        if (
            scope["type"] == "lifespan"
            or get_app_path(scope) == HEALTH_PATH
            or is_host_allowed(host := Headers(scope=scope).get("host"))
        ):
            handler = self.app
        elif scope["type"] == "websocket":
            handler = WebSocketClose()
        else:
            message = f"The host {host!r} is not among this app's --server.allowedHosts."
            handler = PlainTextResponse(message, 403, {"X-Content-Type-Options": "nosniff"})
        await handler(scope, receive, send)


class PageRedirectMiddleware:
    """Redirect a page's name, in any letter case, to the path at which Streamlit serves it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self.app
        path = get_app_path(scope) if scope["type"] == "http" else ""
        page_path = PAGE_PATHS.get(path.lower().removesuffix("/"), path)
        if page_path != path:
            # Relative, so that it holds under any base path and behind any proxy.
            location = (".." if path.endswith("/") else ".") + page_path
            query = scope["query_string"].decode("latin-1")
            handler = RedirectResponse(f"{location}?{query}" if query else location)
        await handler(scope, receive, send)


MIDDLEWARE = [Middleware(AllowedHostsMiddleware), Middleware(PageRedirectMiddleware)]
