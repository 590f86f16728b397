// The obvious way to do the job: Nest's own Kafka transport, and one TypeORM insert for each message. Prints its rate.
import { SchemaRegistry } from '@kafkajs/confluent-schema-registry';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern, Payload, Transport } from '@nestjs/microservices';
import { DataSource, EntitySchema } from 'typeorm';
import { EVENT_SCHEMA } from '#lib/avro';

const [topic = '', count = '0'] = process.argv.slice(2);
const WARM_UP = 1000;
const TYPES = { string: 'text', long: 'bigint', double: 'float8' } as Record<string, string>;

const fields: { name: string; type: unknown }[] = JSON.parse(EVENT_SCHEMA).fields;
const columns = fields.map(({ name, type }) => {
  const kind = [type].flat().at(-1) as string & { type?: string };
  return [
    name,
    { type: TYPES[kind.type ?? kind] ?? 'jsonb', nullable: true, primary: ['session_id', 'event_id'].includes(name) },
  ];
});
const entity = new EntitySchema<object>({ name: 'plain_events', columns: Object.fromEntries(columns) });
const source = new DataSource({
  type: 'postgres',
  url: process.env.CAUSELOG_DATABASE_URL,
  entities: [entity],
  synchronize: true,
});
const rows = (await source.initialize()).getRepository(entity);
const registry = new SchemaRegistry({ host: process.env.CAUSELOG_REGISTRY_URL! });
let stored = 0;
let began = 0;

@Controller()
class Consumer {
  @EventPattern(topic)
  async store(@Payload() value: unknown): Promise<void> {
    await rows.insert({ ...(await registry.decode(value as Buffer)) });
    if (++stored === WARM_UP) began = performance.now();
    if (stored < WARM_UP + Number(count)) return;
    console.log((Number(count) * 1000) / (performance.now() - began));
    process.exit(0);
  }
}

@Module({ controllers: [Consumer] })
class PlainModule {}

const options = {
  client: { brokers: process.env.CAUSELOG_KAFKA_BROKERS!.split(',') },
  consumer: { groupId: `plain-${process.pid}` },
  subscribe: { fromBeginning: true },
};
await (
  await NestFactory.createMicroservice(PlainModule, { transport: Transport.KAFKA, options, logger: ['error'] })
).listen();
