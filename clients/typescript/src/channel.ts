import { performance } from 'node:perf_hooks';
import { Worker } from 'node:worker_threads';
import type { Context, Fields } from './fields.js';
import { Chunk, DROPPED_RECORD, SECRET_RECORD, Snapshot } from './records.js';
import { MIB } from './settings.js';
import type { Settings } from './settings.js';
import { warn } from './warn.js';

export interface SenderStart {
  settings: Settings;
  timeOrigin: number;
}

/** A flush is answered with a message; the last one, when no message could be heard any more, through `done`. */
export type Command = { memory: SharedArrayBuffer } | { flush: number; timeoutMs: number; done?: Int32Array };
export interface Flushed {
  flush: number;
  delivered: boolean;
}

const CHUNK_BYTES = MIB / 4;
const MAX_EVENT_CHARACTERS = 16 * MIB;
/** Time for the sender to start, and to spill what it could not send. */
const EXIT_GRACE_MS = 5000;

const inSession = (session_id: string): Context => ({ session_id, step_id: null, context_trace_id: null, agent: null });

/** The agent's end of the line to the sender's thread. */
export class Channel {
  private readonly worker: Worker;
  private chunks: Chunk[] = [];
  private chunk: Chunk | undefined;
  /** Events that found no room, by session, of which the sender has yet to hear. */
  private readonly dropped = new Map<string, number>();
  private readonly flushes = new Map<number, (delivered: boolean) => void>();
  private flushCount = 0;
  private exitBy: number | undefined;
  private isStopped = false;

  constructor(private readonly settings: Settings) {
    this.worker = new Worker(new URL('./sender/main.js', import.meta.url), {
      workerData: { settings, timeOrigin: performance.timeOrigin } satisfies SenderStart,
      // The agent's loaders and preloads have no business in there.
      execArgv: [],
      env: { ...process.env, NODE_OPTIONS: '', KAFKAJS_NO_PARTITIONER_WARNING: '1' },
    });
    this.worker.on('message', ({ flush, delivered }: Flushed) => this.flushes.get(flush)?.(delivered));
    this.worker.on('error', (error) => {
      warn('the sending thread failed, so nothing more is recorded', error);
      this.isStopped = true;
      for (const finish of this.flushes.values()) finish(false);
    });
    this.worker.unref();
    process.on('exit', () => this.flushNow());
  }

  record(type: string, where: Context, stepId: string | null, fields: Fields | undefined): void {
    let isWritten = false;
    try {
      const snapshot = new Snapshot(type, where, stepId, fields);
      if (snapshot.text.length > MAX_EVENT_CHARACTERS) warn('dropped an event larger than the limit of 16 MiB');
      else isWritten = this.write(snapshot, this.settings.maxQueueBytes);
    } catch (error) {
      warn('dropped an event whose fields could not be read', error);
    }
    if (!isWritten) this.dropped.set(where.session_id, (this.dropped.get(where.session_id) ?? 0) + 1);
    else if (this.dropped.size > 0) this.reportDropped();
    // An exit listener that runs after ours has no later chance.
    if (this.exitBy !== undefined) this.flushNow();
  }

  /** Takes the same way as events, so that none can overtake it. */
  addSecret(secret: string): void {
    this.write(new Snapshot(SECRET_RECORD, inSession(''), null, { name: secret }), Infinity);
  }

  flush(timeoutMs: number): Promise<boolean> {
    if (this.isStopped) return Promise.resolve(false);
    this.reportDropped();
    const flush = this.flushCount++;
    this.worker.ref();
    this.post({ flush, timeoutMs });
    return new Promise((resolve) => {
      this.flushes.set(flush, (delivered) => {
        this.flushes.delete(flush);
        if (this.flushes.size === 0) this.worker.unref();
        resolve(delivered);
      });
    });
  }

  /** Blocks, which is the only way to wait once `process.exit` or an uncaught error is ending the program. */
  private flushNow(): void {
    if (this.isStopped) return;
    this.exitBy ??= performance.now() + this.settings.exitTimeoutMs;
    const timeoutMs = Math.max(0, this.exitBy - performance.now());
    this.reportDropped();
    const done = new Int32Array(new SharedArrayBuffer(4));
    this.post({ flush: this.flushCount++, timeoutMs, done });
    Atomics.wait(done, 0, 0, timeoutMs + EXIT_GRACE_MS);
  }

  private reportDropped(): void {
    for (const [session, count] of this.dropped) {
      this.write(new Snapshot(DROPPED_RECORD, inSession(session), null, { name: String(count) }), Infinity);
    }
    this.dropped.clear();
  }

  private write(snapshot: Snapshot, maxBytes: number): boolean {
    if (this.isStopped) return true;
    if (!this.chunk?.fits(snapshot.words) && !this.nextChunk((snapshot.words + 1) * 8, maxBytes)) return false;
    this.chunk!.write(snapshot, performance.now());
    return true;
  }

  private nextChunk(bytes: number, maxBytes: number): boolean {
    let next = this.chunks.find((chunk) => chunk.isReleased && chunk.memory.byteLength >= bytes);
    if (!next) {
      this.chunks = this.chunks.filter((chunk) => !chunk.isReleased);
      // The current chunk is released only once there is a next, so it must never be what fills the queue.
      const waiting = this.chunks.reduce((sum, chunk) => sum + (chunk === this.chunk ? 0 : chunk.memory.byteLength), 0);
      if (waiting > 0 && waiting + bytes > maxBytes) {
        warn('events come faster than they can be sent, so some are dropped');
        return false;
      }
      this.chunks.push((next = new Chunk(new SharedArrayBuffer(Math.max(bytes, CHUNK_BYTES)))));
    }
    next.reset();
    this.chunk = next;
    this.post({ memory: next.memory });
    return true;
  }

  private post(command: Command): void {
    this.worker.postMessage(command);
  }
}
