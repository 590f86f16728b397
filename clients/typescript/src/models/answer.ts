import { failure } from '../errors.js';
import type { Fields } from '../fields.js';
import { object, text } from './dialect.js';
import type { Assembler, Dialect, Json } from './dialect.js';

function parse(body: string): Json | undefined {
  try {
    return object(JSON.parse(body));
  } catch {
    return undefined;
  }
}

function failureIn(body: Json, otherwise: string, httpStatus?: number): Fields {
  const error = typeof body.error === 'string' ? { message: body.error } : object(body.error ?? body);
  const name = text(error.code) ?? text(error.type) ?? (httpStatus ? `http_${httpStatus}` : 'error');
  return failure(name, text(error.message) ?? otherwise, httpStatus);
}

/** Reads a response's body, whole or streamed, as it passes by. */
export class Answer {
  private readonly decoder = new TextDecoder();
  private readonly assembler: Assembler | undefined;
  /** The whole body, or a stream's unfinished line. */
  private unread = '';
  private streamFailure: Fields | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly response: Response,
    isStream: boolean,
  ) {
    if (isStream && response.ok) this.assembler = dialect.assembler();
  }

  add(bytes: Uint8Array): void {
    const piece = this.decoder.decode(bytes, { stream: true });
    this.unread += piece;
    if (!this.assembler || !piece.includes('\n')) return;
    const lines = this.unread.split('\n');
    this.unread = lines.pop()!;
    for (const line of lines) this.addLine(line);
  }

  /** The fields that end the call. `interruption` is why the body stopped early, if it did. */
  outcome(interruption?: Fields): Fields {
    const { ok, status } = this.response;
    if (this.assembler) {
      this.addLine(this.unread);
      const cut = interruption ?? failure('incomplete_stream', 'The stream ended before the answer did');
      return {
        ...this.describe(this.assembler.answer),
        ...(this.streamFailure ?? (this.assembler.isComplete ? {} : cut)),
      };
    }
    const body = parse(this.unread);
    if (!ok) return { ...failureIn(body ?? {}, this.unread, status), attributes: { http_status: status } };
    if (!body)
      return { output: this.unread, ...(interruption ?? failure('malformed_output', 'The answer is not JSON')) };
    return { ...this.describe(body), ...(body.error ? failureIn(body, this.unread) : {}) };
  }

  private addLine(line: string): void {
    const event = line.startsWith('data:') ? parse(line.slice(5)) : undefined;
    if (event?.error || event?.type === 'error') this.streamFailure = failureIn(event, line);
    else if (event) this.assembler!.add(event);
  }

  private describe(answer: Json): Fields {
    const fields = this.dialect.outcome(answer);
    return {
      ...fields,
      model_served: text(answer.model),
      attributes: { ...fields.attributes, response_id: answer.id },
    };
  }
}
