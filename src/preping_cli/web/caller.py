"""The store as a request's sender may use it. Its interceptor and handlers decide what that allows."""

from starlette.requests import Request

from preping.runtime.channel import Store


def store_for(request: Request) -> Store:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    store: Store = request.app.state.store
    return store.as_caller(token.strip() if scheme.lower() == "bearer" else "")
