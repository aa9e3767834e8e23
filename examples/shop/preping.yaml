name: shop
environment:
  mcp:
    command: "{python} {config_dir}/server.py {scratch}/shop.sql"
  fixture: seed/
  sandbox: true
