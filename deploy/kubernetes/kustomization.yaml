# The API and the workers. Neo4j, Kafka and Elasticsearch run elsewhere, at the addresses in ground.toml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml]
configMapGenerator:
  - name: ground-settings
    files: [ground.toml]
images:
  - name: ground
    newTag: latest # the name and tag under which you pushed deploy/Dockerfile
