# Laid over docker-compose.yml by the test suite, which runs the apps outside Docker.
services:
  postgres:
    ports: ['127.0.0.1:${CAUSELOG_DATABASE_PORT:?}:5432']
  redis:
    ports: ['127.0.0.1:${CAUSELOG_REDIS_PORT:?}:6379']
