import { setTimeout as sleep } from 'node:timers/promises';
import { Logger, Module } from '@nestjs/common';
import type { DynamicModule, OnApplicationShutdown, Provider } from '@nestjs/common';
import { Keys, Projects } from '#lib/access';
import { Alerts } from '#lib/alerts';
import { Keyring } from '#lib/keyring';
import { Outbox, webhookSender } from '#lib/outbox';
import { Channel, DirectChannel, Parking, Recorder, ServiceLog } from '#lib/recorder';
import { Notary, Sealer } from '#lib/sealing';
import { required, SETTINGS, SetupError } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database, embeddedConnection, isUnavailable, postgresConnection } from '#lib/store';
import { KafkaChannel, Topics } from '#lib/topics';

export type Mode = 'embedded' | 'cluster';

export async function openDatabase(settings: Settings, mode: Mode): Promise<Database> {
  if (mode === 'embedded') return Database.open(await embeddedConnection(settings.data_dir));
  for (;;) {
    try {
      return await Database.open(postgresConnection(required(settings, 'database_url')));
    } catch (error) {
      if (error instanceof SetupError) throw error;
      const isAbsent = (error as { code?: string }).code === '3D000';
      if (isAbsent || !isUnavailable(error))
        throw new SetupError(`CAUSELOG_DATABASE_URL: ${(error as Error).message}`, { cause: error });
      new Logger('Database').warn(`Waiting for the database: ${(error as Error).message}`);
      await sleep(1000);
    }
  }
}

/** New keys beside an old database would sign nothing that anyone could check. */
async function openKeyring(database: Database, { data_dir }: Settings): Promise<Keyring> {
  const [home] = await database.query<{ installation: string }>(
    'SELECT installation FROM projects ORDER BY id LIMIT 1',
  );
  const keyring = home && !Keyring.existsIn(data_dir) ? null : await Keyring.open(data_dir);
  if (keyring && (home?.installation ?? keyring.installation) === keyring.installation) return keyring;
  await database.close();
  throw new SetupError(
    `This database was set up with other keys than those in ${data_dir}. Every process needs the same keys.json in ` +
      'CAUSELOG_DATA_DIR. If that file is lost for good, run `causelog ledger restart`.',
  );
}

function openOutbox(database: Database, settings: Settings, topics: Topics | undefined): Outbox {
  const { alert_webhook_url, alert_webhook_secret: secret, checkpoint_webhook_url, checkpoint_topic: topic } = settings;
  if (topic && !topics) throw new SetupError('CAUSELOG_CHECKPOINT_TOPIC: the embedded mode has no Kafka');
  const publish = async (_id: string, note: string): Promise<void> => {
    await topics!.broker.ensureTopic(topic!, 'for ever');
    await topics!.broker.produce(topic!, [{ key: note.split('\n', 1)[0]!, value: Buffer.from(note) }]);
  };
  return new Outbox(database, {
    ...(alert_webhook_url && { 'alert-webhook': webhookSender(alert_webhook_url, secret) }),
    ...(checkpoint_webhook_url && { 'checkpoint-webhook': webhookSender(checkpoint_webhook_url, secret) }),
    ...(topic && { 'checkpoint-topic': publish }),
  });
}

/** What every process has. The database connection and the channel are chosen here, once. */
@Module({})
export class CoreModule implements OnApplicationShutdown {
  constructor(private readonly database: Database) {}

  static async open(settings: Settings, mode: Mode): Promise<DynamicModule> {
    const database = await openDatabase(settings, mode);
    return CoreModule.around(settings, mode, database, await openKeyring(database, settings));
  }

  static around(settings: Settings, mode: Mode, database: Database, keyring: Keyring): DynamicModule {
    const providers: Provider[] = [
      { provide: SETTINGS, useValue: settings },
      { provide: Database, useValue: database },
      { provide: Keyring, useValue: keyring },
      {
        provide: Outbox,
        useFactory: (topics?: Topics) => openOutbox(database, settings, topics),
        inject: [{ token: Topics, optional: true }],
      },
      ...(mode === 'cluster'
        ? [Topics, { provide: Channel, useClass: KafkaChannel }]
        : [{ provide: Channel, useClass: DirectChannel }]),
      Recorder,
      ServiceLog,
      Parking,
      Projects,
      Keys,
      Alerts,
      Notary,
      Sealer,
    ];
    return { module: CoreModule, global: true, providers, exports: providers };
  }

  onApplicationShutdown(): Promise<void> {
    return this.database.close();
  }
}
