import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export interface Settings {
  url: string;
  apiKey: string;
  /** Send Avro to Kafka: to the brokers that the server names, or to these (`host:port,host:port`). */
  kafka: boolean | string;
  /** Plain-data options for the kafkajs client, such as `ssl` and `sasl`. */
  kafkaConfig: Record<string, unknown>;
  spillDir: string;
  maxQueueBytes: number;
  maxSpillBytes: number;
  exitTimeoutMs: number;
  disabled: boolean;
}

export const MIB = 1024 * 1024;

const variable = (name: string): string => process.env[name]?.trim() ?? '';
const isOn = (value: string): boolean => !['', '0', 'false'].includes(value.toLowerCase());

export function readSettings(given: Partial<Settings>): Settings {
  const kafka = variable('CAUSELOG_KAFKA');
  const cache = variable('XDG_CACHE_HOME') || variable('LOCALAPPDATA') || join(homedir(), '.cache');
  return {
    url: String(given.url ?? (variable('CAUSELOG_URL') || 'http://127.0.0.1:4700')).replace(/\/$/, ''),
    apiKey: given.apiKey ?? variable('CAUSELOG_API_KEY'),
    kafka: given.kafka ?? (kafka.includes(':') ? kafka : isOn(kafka)),
    kafkaConfig: given.kafkaConfig ?? {},
    spillDir: resolve(given.spillDir ?? (variable('CAUSELOG_SPILL_DIR') || join(cache, 'causelog', 'spill'))),
    maxQueueBytes: given.maxQueueBytes ?? 64 * MIB,
    maxSpillBytes: given.maxSpillBytes ?? 256 * MIB,
    exitTimeoutMs: given.exitTimeoutMs ?? 5000,
    disabled: given.disabled ?? isOn(variable('CAUSELOG_DISABLED')),
  };
}
