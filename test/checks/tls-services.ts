import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  appendFileSync,
  chownSync,
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import kafkajs from 'kafkajs';
import { choosePorts, freePort, LOOPBACK } from '../../libs/stack/src/ports.js';
import { provision } from '../../libs/stack/src/provision/provision.js';
import { KAFKA_SETTINGS, kafkaSpec } from '../../libs/stack/src/services/kafka.js';
import { postgresSpec } from '../../libs/stack/src/services/postgres.js';
import { redisSpec } from '../../libs/stack/src/services/redis.js';
import { Service } from '../../libs/stack/src/services/service.js';
import type { ServiceSpec, Site } from '../../libs/stack/src/services/spec.js';
import { run } from '../../libs/stack/src/system/command.js';
import { type Config, configLines } from '../../libs/stack/src/system/files.js';
import type { Certificates } from './tls-certificates.js';

export const USER = 'causelog';
/** With characters that a URL must escape. */
export const PASSWORD = 'right-s3cret@:/%';

const lines = (config: Config, separator?: string) => `${configLines(config, separator).join('\n')}\n`;
const read = (path: string) => readFileSync(path, 'utf8');

const after = (spec: ServiceSpec, adjust: () => void): ServiceSpec => ({
  ...spec,
  prepare: () => spec.prepare().then(adjust),
});

function postgres(site: Site, { server }: Certificates): ServiceSpec {
  const home = join(site.dataDir, 'postgres');
  return after(postgresSpec(site, PASSWORD), () => {
    const { uid, gid } = statSync(home);
    writeFileSync(join(home, 'server.key'), read(server.key), { mode: 0o600 });
    chownSync(join(home, 'server.key'), uid, gid);
    writeFileSync(join(home, 'server.crt'), read(server.cert));
    appendFileSync(join(home, 'postgresql.conf'), 'ssl = on\n');
    writeFileSync(join(home, 'pg_hba.conf'), `hostssl all all ${LOOPBACK}/32 scram-sha-256\n`);
  });
}

function redis(site: Site, { server }: Certificates): ServiceSpec {
  const config = {
    port: 0,
    'tls-port': site.ports.redis,
    'tls-cert-file': server.cert,
    'tls-key-file': server.key,
    'tls-auth-clients': 'no',
  };
  return after(redisSpec(site, PASSWORD), () =>
    appendFileSync(join(site.dataDir, 'redis/redis.conf'), lines(config, ' ')),
  );
}

/** The stack's own port stays plain, for the broker itself and for granting rights. The apps never learn of it. */
function kafka(site: Site, { ca, server }: Certificates, sasl: string, mutual: string): ServiceSpec {
  const spec = kafkaSpec(site);
  const home = spec.command.cwd!;
  const controller = `${LOOPBACK}:${site.ports.kafkaController}`;
  const listeners = `PLAINTEXT://${LOOPBACK}:${site.ports.kafka},SASL_SSL://${sasl},SSL://${mutual}`;
  const login = (mechanism: string, module: string) => ({
    [`listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module};`,
  });
  const config = {
    ...KAFKA_SETTINGS,
    'node.id': 1,
    'process.roles': 'broker,controller',
    'log.dirs': 'data',
    listeners: `${listeners},CONTROLLER://${controller}`,
    'advertised.listeners': listeners,
    'controller.listener.names': 'CONTROLLER',
    'controller.quorum.voters': `1@${controller}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL',
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': 'server.pem',
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': ca.cert,
    'listener.name.ssl.ssl.client.auth': 'required',
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
    ...login('plain', `plain.PlainLoginModule required user_${USER}="${PASSWORD}" user_stranger="${PASSWORD}"`),
    ...login('scram-sha-256', 'scram.ScramLoginModule required'),
    ...login('scram-sha-512', 'scram.ScramLoginModule required'),
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS',
  };
  const jvm = ['-XX:TieredStopAtLevel=1', ...spec.command.args.slice(0, spec.command.args.indexOf('kafka.Kafka'))];
  const java = (...args: string[]) => ({ ...spec.command, args: [...jvm, ...args] });
  return {
    ...spec,
    command: java('kafka.Kafka', 'tls.properties'),
    async prepare() {
      mkdirSync(home);
      writeFileSync(join(home, 'server.pem'), read(server.key) + read(server.cert));
      writeFileSync(join(home, 'tls.properties'), lines(config));
      const id = `--cluster-id=${randomBytes(16).toString('base64url')}`;
      const users = [256, 512].map((bits) => `--add-scram=SCRAM-SHA-${bits}=[name=${USER},password=${PASSWORD}]`);
      await run(java('kafka.tools.StorageTool', 'format', id, '--config=tls.properties', ...users));
      await spec.prepare();
    },
  };
}

/** Exactly the rights that docs/settings.md lists. */
async function grantRights(broker: string, prefix: string, checkpointTopic: string): Promise<void> {
  const { AclOperationTypes: may, AclResourceTypes: on, ResourcePatternTypes: named } = kafkajs;
  const rights = [
    [on.TOPIC, named.PREFIXED, prefix, [may.CREATE, may.READ, may.WRITE]],
    [on.GROUP, named.LITERAL, `${prefix}ingest`, [may.READ]],
    [on.TOPIC, named.LITERAL, checkpointTopic, [may.CREATE, may.WRITE]],
  ] as const;
  const acl = [`User:${USER}`, 'User:CN=client'].flatMap((principal) =>
    rights.flatMap(([resourceType, resourcePatternType, resourceName, operations]) =>
      operations.map((operation) => ({
        resourceType,
        resourcePatternType,
        resourceName,
        operation,
        principal,
        host: '*',
        permissionType: kafkajs.AclPermissionTypes.ALLOW,
      })),
    ),
  );
  const admin = new kafkajs.Kafka({ brokers: [broker], logLevel: kafkajs.logLevel.NOTHING }).admin();
  await admin.connect();
  await admin.createAcls({ acl }).finally(() => admin.disconnect());
}

/** HTTPS and basic authentication in front of a real registry, under a path of its own. */
function registryFront(registryUrl: string, { server }: Certificates) {
  const expected = `Basic ${Buffer.from(`${USER}:${PASSWORD}`).toString('base64')}`;
  return createServer({ cert: read(server.cert), key: read(server.key) }, (incoming, outgoing) => {
    const { authorization, host: _, ...headers } = incoming.headers;
    if (authorization !== expected) return void outgoing.writeHead(401).end();
    const url = registryUrl + incoming.url!.replace(/^\/schemas-api/, '');
    const forwarded = request(url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
}

/** Kafka, PostgreSQL, Redis and a registry that take only TLS and a password or certificate. */
export async function startTlsServices(dataDir: string, certificates: Certificates, registryUrl: string) {
  const site: Site = { dataDir, tools: await provision(console.log), ports: await choosePorts('free') };
  const taken = Object.values(site.ports);
  for (let more = 0; more < 2; more++) taken.push(await freePort(taken));
  const [sasl, mutual] = taken.slice(-2).map((port) => `${LOOPBACK}:${port}`) as [string, string];
  const home = { logDir: dataDir, portsFile: '', lock: openSync(join(dataDir, 'lock'), 'w') };
  const specs = [kafka(site, certificates, sasl, mutual), postgres(site, certificates), redis(site, certificates)];
  const services = specs.map((spec) => new Service(spec, home));
  const front = registryFront(registryUrl, certificates).listen(site.ports.registry, LOOPBACK);
  async function stop() {
    front.close().closeAllConnections();
    await Promise.all(services.map((service) => service.kill()));
    closeSync(home.lock);
  }
  try {
    await Promise.all([once(front, 'listening'), ...services.map((service) => service.start())]);
  } catch (error) {
    await stop();
    throw error;
  }
  const plain = `${LOOPBACK}:${site.ports.kafka}`;
  return {
    ports: site.ports,
    brokers: { sasl, mutual, plain },
    grantRights: (prefix: string, checkpointTopic: string) => grantRights(plain, prefix, checkpointTopic),
    stop,
  };
}
