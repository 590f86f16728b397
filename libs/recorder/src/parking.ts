import { Inject, Injectable } from '@nestjs/common';
import { now } from '#lib/events';
import { Keyring } from '#lib/keyring';
import { sha256 } from '#lib/ledger';
import { redactText } from '#lib/redaction';
import { SETTINGS } from '#lib/settings';
import type { Settings } from '#lib/settings';
import { Database, tables } from '#lib/store';
import type { ParkedRow, Project, Sql } from '#lib/store';
import { rulesOf } from './admit.js';

export interface RawRecord {
  key: Buffer | null;
  value: Buffer | null;
}

export interface Refused extends RawRecord {
  id: string;
  reason: string;
}

const REASON_LENGTH = 500;

function pack({ key, value }: RawRecord): Buffer {
  const lengths = Buffer.alloc(8);
  lengths.writeInt32BE(key?.length ?? -1, 0);
  lengths.writeInt32BE(value?.length ?? -1, 4);
  return Buffer.concat([lengths, key, value].filter((part) => part !== null));
}

function unpack(bytes: Buffer): RawRecord {
  const [keyLength, valueLength] = [bytes.readInt32BE(0), bytes.readInt32BE(4)];
  const split = 8 + Math.max(keyLength, 0);
  return {
    key: keyLength < 0 ? null : bytes.subarray(8, split),
    value: valueLength < 0 ? null : bytes.subarray(split),
  };
}

/** Keeps the records that cannot be stored. Their bytes cannot be redacted, so they are encrypted, and expire. */
@Injectable()
export class Parking {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  park(sql: Sql, project: Project, records: Refused[]): Promise<void> {
    const keys = this.keyring.current();
    const rows = records.map((record) => ({
      project_id: project.id,
      id: record.id,
      reason: redactText(record.reason, rulesOf(project)).slice(0, REASON_LENGTH).toWellFormed(),
      key_hash: record.key && sha256(record.key),
      key_id: keys.id,
      sealed: keys.encrypt(pack(record)),
      parked_at: now(),
    }));
    return sql.insertNew(tables.parked, rows);
  }

  /** Hands a parked record to `resend`, then forgets it. False if there is none that the keys can open. */
  async replay(project: Project, id: string, resend: (record: RawRecord) => Promise<void>): Promise<boolean> {
    const where = 'FROM parked WHERE project_id = $1 AND id = $2';
    const [row] = await this.database.query<ParkedRow>(`SELECT * ${where}`, [project.id, id]);
    const keys = row && this.keyring.find(row.key_id);
    if (!keys) return false;
    await resend(unpack(keys.decrypt(row.sealed)));
    await this.database.query(`DELETE ${where}`, [project.id, id]);
    return true;
  }

  async expire(): Promise<void> {
    await this.database.query('DELETE FROM parked WHERE parked_at < $1', [now() - this.settings.parked_retention]);
  }
}
