services:
  web:
    image: example/web
    deploy:
      resources:
        limits: {cpus: "0.5", memory: 256m}
    environment: {GOMAXPROCS: 8}
  worker:
    extends: web
    cpu_shares: 512
    memswap_limit: 128m
