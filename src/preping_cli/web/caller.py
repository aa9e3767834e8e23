"""The store as a request's sender may use it. Its interceptor and handlers decide what that allows."""

from starlette.requests import Request

from preping.runtime.channel import Store


def store_for(request: Request) -> Store:
    """With the session on the console's routes, and with the bearer token on the API's."""
    if session := getattr(request.state, "session", ""):
        return store_as(request, session)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return store_as(request, token.strip() if scheme.lower() == "bearer" else "")


def store_as(request: Request, secret: str) -> Store:
    store: Store = request.app.state.store
    return store.as_caller(secret)
