# Needs a Secret named eigenstream, with admin-token and redis-password. docs/deploy.md has the commands.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [redis.yaml, api.yaml, worker.yaml, notifier.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: eigenstream
    includeSelectors: true
images:
  - name: eigenstream # set newName to the image that you built and pushed
    newTag: 0.1.0
patches:
  - path: role.yaml
    target:
      kind: Deployment
