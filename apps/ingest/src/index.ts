import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern, Payload } from '@nestjs/microservices';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import { KAFKA_BATCH, KafkaBatchServer } from '#lib/kafka';
import type { Batch, Outcome } from '#lib/kafka';
import { closeOnSignals, CoreModule, NEST_OPTIONS, serveHealth } from '#lib/runtime';
import type { Settings } from '#lib/settings';
import { TopicReader, Topics } from '#lib/topics';

@Controller()
class IngestController {
  constructor(private readonly reader: TopicReader) {}

  @EventPattern(KAFKA_BATCH)
  record(@Payload() batch: Batch): Promise<Outcome> {
    return this.reader.record(batch);
  }
}

@Module({ controllers: [IngestController], providers: [TopicReader] })
class IngestModule {}

export async function startIngest(settings: Settings): Promise<void> {
  let server: KafkaBatchServer | undefined;
  const app = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(
    { module: IngestModule, imports: [await CoreModule.open(settings, 'cluster')] },
    {
      ...NEST_OPTIONS,
      inject: [Topics, TopicReader],
      useFactory: (topics: Topics, reader: TopicReader) => ({
        strategy: (server = new KafkaBatchServer(topics.broker.kafka, reader)),
      }),
    },
  );
  closeOnSignals(app);
  await app.listen();
  serveHealth(app, settings, () => server?.isConsuming ?? false);
}
