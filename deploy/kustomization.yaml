# kubectl create secret generic holdfast \
#   --from-literal=token=$(openssl rand -hex 32) --from-literal=nats-password=p$(openssl rand -hex 32)
# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/holdfast.yaml
  - kubernetes/nats.yaml
configMapGenerator:
  - name: holdfast
    files: [config.json]
  - name: nats
    files: [kubernetes/nats.conf]
images:
  - name: holdfast
    newName: registry.example/holdfast # where you pushed the image of deploy/Dockerfile
