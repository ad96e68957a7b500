docker run --name cache -m 64m --cpuset-cpus 0-1 example/cache
podman run --rm \
  --cpus 0.29 -e GOMEMLIMIT=50Mi example/job
