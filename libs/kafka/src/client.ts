import { Logger } from '@nestjs/common';
import kafkajs from 'kafkajs';
import type { Kafka, SASLOptions } from 'kafkajs';
import { required } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { installCodecs } from './codecs.js';
import { repairKafkajs } from './repairs.js';

installCodecs();
repairKafkajs();

export function kafkaClient(settings: Settings): Kafka {
  const logger = new Logger('Kafka');
  const tls = { ca: settings.kafka_ca_file, cert: settings.kafka_cert_file, key: settings.kafka_key_file };
  const sasl = settings.kafka_sasl_mechanism && {
    mechanism: settings.kafka_sasl_mechanism,
    username: required(settings, 'kafka_sasl_username'),
    password: required(settings, 'kafka_sasl_password'),
  };
  return new kafkajs.Kafka({
    clientId: 'causelog',
    brokers: required(settings, 'kafka_brokers'),
    // Naming a certificate is asking for TLS.
    ssl: (settings.kafka_tls || Boolean(tls.ca ?? tls.cert)) && tls,
    sasl: sasl as SASLOptions | undefined,
    connectionTimeout: 5000,
    retry: { initialRetryTime: 100, maxRetryTime: 2000, retries: 5, factor: 0.2, multiplier: 2 },
    logLevel: kafkajs.logLevel.ERROR,
    // It reports each failed response, the routine ones too. What matters reaches our own code as an error.
    logCreator: () => (entry) => logger.debug(entry.log.message),
  });
}
