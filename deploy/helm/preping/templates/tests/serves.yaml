apiVersion: v1
kind: Pod
metadata:
  {{- include "preping.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "preping.pod" (list . 10001) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      image: {{ include "preping.image" . | quote }}
      {{- include "preping.container" . | nindent 6 }}
      # It passes if the memory store takes an agent's token and can read Redis.
      args: [playbooks]
      env:
        - {name: PREPING_SERVER, value: "{{ include "preping.name" . }}-memory-store:7070"}
        {{- include "preping.fromSecret" (list "PREPING_TOKEN" (include "preping.tokens" .) "agent") | nindent 8 }}
      {{- with .Values.tls.existingSecret }}
        - {name: PREPING_TLS_CA, value: /etc/preping-tls/ca.crt}
      volumeMounts: [{name: tls, mountPath: /etc/preping-tls}]
  volumes: [{name: tls, secret: {secretName: {{ . | quote }}}}]
      {{- end }}
