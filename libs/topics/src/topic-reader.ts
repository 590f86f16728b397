import { Inject, Injectable } from '@nestjs/common';
import type avsc from 'avsc';
import { Projects } from '#lib/access';
import { decodeRecord, schemaIdOf } from '#lib/avro';
import { InvalidEvent, readProducerEvent } from '#lib/events';
import type { Batch, IncomingRecord, Outcome, Subscription } from '#lib/kafka';
import { Keyring } from '#lib/keyring';
import { sha256 } from '#lib/ledger';
import { admitter, BATCH_EVENTS, Parking, Recorder } from '#lib/recorder';
import type { Arrival } from '#lib/recorder';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database, isBadData } from '#lib/store';
import type { Project } from '#lib/store';
import { advanceOffset, storedOffsets } from './offsets.js';
import { stampedVia } from './stamp.js';
import { Topics } from './topics.js';

type Decoded = Arrival & { record: IncomingRecord };
type Failure = { record: IncomingRecord; reason: string };

/** Whether an event's own content caused this, so that trying again cannot help. */
function isEventsFault(error: unknown): error is Error {
  return error instanceof InvalidEvent || error instanceof RangeError || isBadData(error);
}

/** Records what arrives on the projects' topics. */
@Injectable()
export class TopicReader implements Subscription {
  readonly groupId: string;
  readonly batchRecords = BATCH_EVENTS;

  constructor(
    private readonly known: Topics,
    private readonly projects: Projects,
    private readonly database: Database,
    private readonly recorder: Recorder,
    private readonly parking: Parking,
    private readonly keyring: Keyring,
    @Inject(SETTINGS) settings: Settings,
  ) {
    this.groupId = `${settings.kafka_topic_prefix}ingest`;
  }

  async topics(): Promise<string[]> {
    const topics = await Promise.all((await this.projects.all()).map((project) => this.known.of(project)));
    return topics.map((topic) => topic.name);
  }

  async offsets(topic: string): Promise<Map<number, number>> {
    const project = await this.projectOf(topic);
    return storedOffsets(this.database, project, await this.known.of(project));
  }

  /** Stores a batch's events, its parked records and its offset in one transaction. */
  async record(batch: Batch): Promise<Outcome> {
    const project = await this.projectOf(batch.topic);
    const topic = await this.known.of(project);
    const failures: Failure[] = [];
    const commit = (arrivals: Arrival[]): Promise<Outcome> =>
      this.database.transaction(async (sql) => {
        if (!(await advanceOffset(sql, project, topic, batch))) return 'rewind';
        await this.recorder.record(sql, project, arrivals);
        const place = `${sha256(topic.source).toString('hex', 0, 4)}-${batch.partition}`;
        const refused = failures.map(({ record: { offset, key, value }, reason }) => ({
          id: `${place}-${offset}`,
          key,
          value,
          reason,
        }));
        await this.parking.park(sql, project, refused);
        return 'recorded';
      });

    const decoded = await this.decode(project, batch, failures);
    try {
      return await commit(decoded);
    } catch (error) {
      if (!isEventsFault(error)) throw error;
      await this.isolate(project, decoded, failures);
      return commit([]);
    }
  }

  private async decode(project: Project, { topic, records }: Batch, failures: Failure[]): Promise<Decoded[]> {
    const admit = admitter(project);
    const writers = new Map<number, avsc.Type | InvalidEvent>();
    const decoded: Decoded[] = [];
    for (const record of records) {
      try {
        const id = schemaIdOf(record.value);
        if (!writers.has(id)) writers.set(id, await this.known.registry.writer(id));
        const writer = writers.get(id)!;
        if (writer instanceof InvalidEvent) throw writer;
        const raw = decodeRecord(writer, record.value!);
        const via = stampedVia(this.keyring, topic, record);
        decoded.push({ record, via, event: via === 'kafka' ? admit(raw) : readProducerEvent(raw) });
      } catch (error) {
        if (!isEventsFault(error)) throw error;
        failures.push({ record, reason: error.message });
      }
    }
    return decoded;
  }

  /** Records by halves, until only the events that the database refuses are left. */
  private async isolate(project: Project, some: Decoded[], failures: Failure[]): Promise<void> {
    try {
      await this.database.transaction((sql) => this.recorder.record(sql, project, some));
    } catch (error) {
      if (!isEventsFault(error)) throw error;
      if (some.length === 1)
        return void failures.push({ record: some[0]!.record, reason: `it cannot be stored: ${error.message}` });
      await this.isolate(project, some.slice(0, some.length >> 1), failures);
      await this.isolate(project, some.slice(some.length >> 1), failures);
    }
  }

  private async projectOf(topic: string): Promise<Project> {
    const project = await this.projects.named(this.known.projectName(topic));
    if (!project) throw new Error(`The topic ${topic} belongs to no project`);
    return project;
  }
}
