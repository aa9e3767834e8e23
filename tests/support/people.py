"""A person at the console, as far as HTTP can tell."""

import re

import httpx2

TOKENS = {f"PREPING_{role.upper()}_TOKEN": f"{role}-token" for role in ("agent", "feedback", "operator", "service")}


class Visitor(httpx2.Client):
    def __init__(self, address, **options):
        super().__init__(base_url=f"http://{address}", trust_env=False, timeout=30, **options)

    def csrf(self, page="/no-such-page"):
        """Even the page for an unknown path has the form that signs a person out."""
        return re.search(r'name="csrf" value="(\w+)"', self.get(page).text)[1]

    def sign_in(self, token, **fields):
        return self.post("/sign-in", data={"csrf": self.csrf("/sign-in"), "token": token, **fields})

    @property
    def session(self):
        return next((value for name, value in self.cookies.items() if "session" in name), None)


def http_addresses(deployment, service):
    lines = (line for replica in deployment.replicas[service] for line in replica.log.read_text().splitlines())
    return [found[1] for line in lines if (found := re.search(r'"http": "([^"]+)"', line))]
