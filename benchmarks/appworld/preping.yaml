name: appworld
environment:
  plugin:
    kind: appworld
    options:
      url: http://127.0.0.1:8000
      # Any task of the train split. Practice uses its data, and never reads its instruction.
      world: "${APPWORLD_TRAIN_TASK}"
  sandbox: true
  resets: true
  overlap: false
  timeout: 300
