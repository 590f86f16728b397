import { Inject, Injectable } from '@nestjs/common';
import type { OnApplicationShutdown } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Registry } from '#lib/avro';
import { Broker } from '#lib/kafka';
import { required, SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import type { Project } from '#lib/store';

/** A project's topic, once it exists and has our schema. */
export interface Topic {
  name: string;
  schemaId: number;
  /** Names the topic within its Kafka cluster, so that offsets of another cluster are never applied to it. */
  source: string;
}

/** Each project has one topic, because Kafka's access rules are per topic. */
@Injectable()
export class Topics implements OnApplicationShutdown {
  readonly broker: Broker;
  readonly registry: Registry;
  private readonly prepared = new LRUCache<string, Topic>({ max: 100_000, fetchMethod: (name) => this.prepare(name) });

  constructor(@Inject(SETTINGS) private readonly settings: Settings) {
    this.broker = new Broker(settings);
    this.registry = new Registry(required(settings, 'registry_url'));
  }

  of(project: Project): Promise<Topic> {
    return this.prepared.forceFetch(this.settings.kafka_topic_prefix + project.name);
  }

  projectName(topic: string): string {
    return topic.slice(this.settings.kafka_topic_prefix.length);
  }

  onApplicationShutdown(): Promise<void> {
    return this.broker.close();
  }

  private async prepare(name: string): Promise<Topic> {
    await this.broker.ensureTopic(name, this.settings.kafka_retention);
    return { name, schemaId: await this.registry.register(name), source: `${await this.broker.clusterId()} ${name}` };
  }
}
