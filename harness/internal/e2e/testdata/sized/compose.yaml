services:
  api:
    image: example/servers:bookworm
    command: [node, /app/api.js]
    environment: {REDIS_HOST: cache}
    ports: ["3000:3000"]
    volumes: ["./api.js:/app/api.js:ro"]
    depends_on:
      cache: {condition: service_healthy}
  cache:
    image: example/servers:bookworm
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
