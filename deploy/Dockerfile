# One image for api, ingest and jobs. Build it from the repository's root.
FROM node:24.16.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --include=dev
COPY . .
RUN npm run build && npm prune --ignore-scripts --omit=dev

FROM node:24.16.0-bookworm-slim
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json ./
COPY --from=build /app/avro avro
COPY --from=build /app/dist dist
# A new volume takes this folder's owner and mode.
RUN install -d -o node -g node -m 700 /data
ENV NODE_ENV=production NODE_OPTIONS=--max-semi-space-size=64 CAUSELOG_DATA_DIR=/data
# The user `node`, by number so that Kubernetes can tell it is not root.
USER 1000:1000
EXPOSE 4700
ENTRYPOINT ["node", "dist/apps/cli/src/main.js"]
CMD ["api"]
