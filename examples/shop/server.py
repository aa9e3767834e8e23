"""A wholesale shop as an MCP server. Like most servers, it has rules that its tool descriptions leave out.

    python server.py [SEED.sql] [--port PORT]

The data lives in memory, so each process starts from the seed.
"""

import argparse
import json
import sqlite3
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

PAGE_SIZE = 3

server = MCPServer("shop", log_level="ERROR")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
writes = server.tool(structured_output=False)

database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
database.row_factory = sqlite3.Row
register = {"open": False}


@reads
def list_orders(page: int = 1) -> str:
    """List orders."""
    query = (
        "SELECT orders.id, name AS customer FROM orders JOIN customers ON customers.id = customer_id ORDER BY orders.id"
    )
    return page_of("orders", query, page)


@reads
def list_products(page: int = 1) -> str:
    """List products."""
    return page_of("products", "SELECT sku, name FROM products ORDER BY rowid", page)


@reads
def get_order(order_id: int) -> str:
    """Show an order."""
    order = one("orders", "id", order_id)
    money = {"total": dollars(order["total_cents"]), "refunded": dollars(order["refunded_cents"])}
    return json.dumps({"id": order_id, "status": order["status"], **money})


@reads
def find_customer(name: str) -> str:
    """Find a customer."""
    row = database.execute("SELECT * FROM customers WHERE instr(lower(name), lower(?))", (name,)).fetchone()
    if row is None:
        raise ToolError(f"No customer is named {name}.")
    return json.dumps({"id": row["id"], "name": row["name"], "credit": dollars(row["credit_cents"])})


@writes
def open_register() -> str:
    """Open the register."""
    register["open"] = True
    return "The register is open."


@writes
def refund_order(order_id: int, amount: int) -> str:
    """Refund money on an order."""
    if not register["open"]:
        raise ToolError("The register is closed.")
    order = one("orders", "id", order_id)
    if not 0 < amount <= order["total_cents"] - order["refunded_cents"]:
        raise ToolError("The amount is out of range.")
    database.execute("UPDATE orders SET refunded_cents = refunded_cents + ? WHERE id = ?", (amount, order_id))
    return f"Refunded {dollars(amount)} on order {order_id}."


@writes
def add_credit(customer_id: int, amount: int) -> str:
    """Give a customer store credit."""
    customer = one("customers", "id", customer_id)
    if amount <= 0:
        raise ToolError("The amount is out of range.")
    database.execute("UPDATE customers SET credit_cents = credit_cents + ? WHERE id = ?", (amount, customer_id))
    return f"Gave {customer['name']} {dollars(amount)} of credit."


@writes
def restock(sku: str, quantity: int) -> str:
    """Add stock of a product."""
    product = one("products", "sku", sku)
    database.execute("UPDATE products SET stock = stock + ? WHERE sku = ?", (quantity, sku))
    return f"Added {quantity} to {product['name']}. Stock is now {product['stock'] + quantity}."


@writes
def cancel_order(order_id: int) -> str:
    """Cancel an order."""
    if (status := one("orders", "id", order_id)["status"]) != "paid":
        raise ToolError(f"Order {order_id} is already {status}.")
    database.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (order_id,))
    return f"Cancelled order {order_id}."


def one(table: str, column: str, value: int | str) -> Any:
    row = database.execute(f"SELECT * FROM {table} WHERE {column} = ?", (value,)).fetchone()
    if row is None:
        raise ToolError(f"No {table.removesuffix('s')} has {column} {value}.")
    return row


def page_of(kind: str, query: str, page: int) -> str:
    rows = database.execute(f"{query} LIMIT ? OFFSET ?", (PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)).fetchall()
    following = {"next_page": page + 1} if len(rows) > PAGE_SIZE else {}
    return json.dumps({kind: [dict(row) for row in rows[:PAGE_SIZE]], **following})


def dollars(cents: int) -> str:
    return f"${cents / 100:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("seed", nargs="?", type=Path, default=Path(__file__).parent / "seed" / "shop.sql")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, help="serve streamable HTTP at /mcp instead of stdio")
    options = parser.parse_args()
    database.executescript(options.seed.read_text(encoding="utf-8"))
    if options.port:
        server.run("streamable-http", host=options.host, port=options.port)
    else:
        server.run()
