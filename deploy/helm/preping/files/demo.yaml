environment:
  mcp: {command: "{python} /opt/examples/shop/server.py"}
  sandbox: true
practice: {iterations: 2, tasks: 5}
watch: {first_build: true}
