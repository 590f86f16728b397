import { Logger } from '@nestjs/common';
import kafkajs from 'kafkajs';
import type { Admin, AdminConfig, Kafka, LogEntry, SASLOptions } from 'kafkajs';
import { LRUCache } from 'lru-cache';
import { required } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { installCodecs } from './codecs.js';
import { repairKafkajs } from './repairs.js';

installCodecs();
repairKafkajs();

const REPEAT_WARNING_MS = 10_000;

/** kafkajs says only "Topic creation errors", and keeps the broker's reason in a list. */
function withReason(error: Error & { errors?: (Error & { topic: string })[] }): never {
  const reasons = error.errors?.map(({ topic, message }) => `Kafka refused to create ${topic}: ${message}`);
  throw reasons ? new Error(reasons.join('; '), { cause: error }) : error;
}

class Client extends kafkajs.Kafka {
  override admin(config?: AdminConfig): Admin {
    const admin = super.admin(config);
    return { ...admin, createTopics: (options) => admin.createTopics(options).catch(withReason) };
  }
}

/** Logs failures to connect or log in. kafkajs also reports each failed response, the routine ones too. */
function connectionLog(): (entry: LogEntry) => void {
  const logger = new Logger('Kafka');
  const recent = new LRUCache<string, true>({ max: 100, ttl: REPEAT_WARNING_MS });
  return ({ namespace, log }) => {
    if (!/^(Connection|SaslAuthenticator)/.test(namespace) || 'correlationId' in log) return;
    const text = `${log.broker}: ${log.message.trim()}`;
    if (recent.has(text)) return;
    recent.set(text, true);
    logger.warn(text);
  };
}

export function kafkaClient(settings: Settings): Kafka {
  const log = connectionLog();
  const tls = { ca: settings.kafka_ca_file, cert: settings.kafka_cert_file, key: settings.kafka_key_file };
  const sasl = settings.kafka_sasl_mechanism && {
    mechanism: settings.kafka_sasl_mechanism,
    username: required(settings, 'kafka_sasl_username'),
    password: required(settings, 'kafka_sasl_password'),
  };
  return new Client({
    clientId: 'causelog',
    brokers: required(settings, 'kafka_brokers'),
    // A password travels without TLS only if the operator says so.
    ssl: (settings.kafka_tls ?? Boolean(tls.ca ?? tls.cert ?? sasl)) && tls,
    sasl: sasl as SASLOptions | undefined,
    connectionTimeout: 5000,
    retry: { initialRetryTime: 100, maxRetryTime: 2000, retries: 5, factor: 0.2, multiplier: 2 },
    logLevel: kafkajs.logLevel.ERROR,
    logCreator: () => log,
  });
}
