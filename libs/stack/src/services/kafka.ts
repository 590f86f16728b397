import { randomBytes } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { LOOPBACK } from '../ports.js';
import { type Command, run } from '../system/command.js';
import { type Config, configLines, createFolderOnce } from '../system/files.js';
import { java } from './java.js';
import type { ServiceSpec, Site } from './spec.js';

/** Broker settings that docker-compose.yml repeats; a check keeps the two equal. */
export const KAFKA_SETTINGS: Config = {
  'auto.create.topics.enable': false,
  // An event of 16 MiB with room to spare.
  'message.max.bytes': 20 * 1024 * 1024,
  'group.initial.rebalance.delay.ms': 0,
  'group.min.session.timeout.ms': 3000,
  'offsets.topic.num.partitions': 4,
  'offsets.topic.replication.factor': 1,
  'transaction.state.log.num.partitions': 4,
  'transaction.state.log.replication.factor': 1,
  'transaction.state.log.min.isr': 1,
  'log.cleaner.dedupe.buffer.size': 16 * 1024 * 1024,
};

const LOGGING: Config = {
  'appender.out.type': 'Console',
  'appender.out.name': 'out',
  'appender.out.layout.type': 'PatternLayout',
  'appender.out.layout.pattern': '%d %p %c{1} %m%n',
  'rootLogger.level': 'WARN',
  'rootLogger.appenderRef.out.ref': 'out',
  'logger.server.name': 'kafka.server.KafkaRaftServer',
  'logger.server.level': 'INFO',
};

/** One KRaft node, both broker and controller. */
export function kafkaSpec({ dataDir, tools, ports }: Site): ServiceSpec {
  const home = join(dataDir, 'kafka');
  const broker = `PLAINTEXT://${LOOPBACK}:${ports.kafka}`;
  const controller = `${LOOPBACK}:${ports.kafkaController}`;
  const write = (name: string, config: Config): Promise<void> =>
    writeFile(join(home, name), `${configLines(config).join('\n')}\n`);
  const configure = (logDir: string): Promise<void> =>
    write('server.properties', {
      'node.id': 1,
      'process.roles': 'broker,controller',
      listeners: `${broker},CONTROLLER://${controller}`,
      'advertised.listeners': broker,
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': `1@${controller}`,
      'log.dirs': logDir,
      ...KAFKA_SETTINGS,
    });
  const kafka = (...args: string[]): Command =>
    java(tools, home, [
      '-Xms128m',
      '-Xmx768m',
      '-Dlog4j2.configurationFile=log4j2.properties',
      '-cp',
      join(tools.kafka, '*'),
      ...args,
    ]);

  return {
    name: 'kafka',
    ports: [ports.kafka, ports.kafkaController],
    async prepare(): Promise<void> {
      await mkdir(home, { recursive: true });
      await write('log4j2.properties', LOGGING);
      await createFolderOnce(join(home, 'data'), async (draft) => {
        await configure(basename(draft));
        const id = `--cluster-id=${randomBytes(16).toString('base64url')}`;
        await run(kafka('kafka.tools.StorageTool', 'format', id, '--config=server.properties'));
      });
      await configure('data');
    },
    command: kafka('kafka.Kafka', 'server.properties'),
    readyLine: 'Kafka Server started',
    stopSignal: 'SIGTERM',
    killSignal: 'SIGKILL',
  };
}
