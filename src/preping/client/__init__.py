"""What an agent uses."""

from preping.client.aio import AsyncClient
from preping.client.blocking import Client
from preping.client.playbook import Playbook
from preping.client.submission import Call

__all__ = ["AsyncClient", "Call", "Client", "Playbook"]
