import { continuation, earlierSessionIds } from '#lib/formats';
import type { Placed } from '#lib/formats';
import { Refusal } from '../api-client.js';
import type { ApiClient } from '../api-client.js';

interface Session {
  session_id: string;
  event_count: number;
}

const answered = (error: unknown, status: number): boolean => error instanceof Refusal && error.status === status;

/** Finds the runs of one file that the server already holds, whole or in part, because the log has been imported before. */
export class EarlierImports {
  /** A log grows at its end, so nothing after its first new run can have been imported. */
  private searching = true;

  /** `taken` holds the sessions of this command's other runs, which no run may add to. */
  constructor(
    private readonly api: ApiClient,
    private readonly taken: Set<string>,
  ) {}

  /** The session that a run belongs in, and the events that it lacks. */
  async place(run: Placed[]): Promise<{ sessionId: string; missing: Placed[] }> {
    const whole = { sessionId: run[0]!.event.session_id, missing: run };
    const earlier = this.searching ? earlierSessionIds(run) : [];
    let placed: typeof whole | undefined;
    if (earlier.length > 0) {
      try {
        const own = await this.session(whole.sessionId);
        placed = own ? { ...whole, missing: own.event_count >= run.length ? [] : run } : await this.grown(run, earlier);
      } catch (error) {
        // A key may be allowed to send and not to read.
        if (!answered(error, 403)) throw error;
      }
      this.searching = placed !== undefined;
    }
    this.taken.add((placed ??= whole).sessionId);
    return placed;
  }

  private async session(id: string): Promise<Session | undefined> {
    return this.api.get<Session>(`/api/v1/sessions/${id}`).catch((error: unknown) => {
      if (!answered(error, 404)) throw error;
      return undefined;
    });
  }

  private async grown(run: Placed[], earlier: string[]): Promise<{ sessionId: string; missing: Placed[] } | undefined> {
    const trace = run.find(({ event }) => event.context_trace_id)?.event.context_trace_id;
    const alike = new Set<string>();
    for (let cursor: string | null = trace ? '' : null; cursor !== null;) {
      const page: { data: Session[]; next_cursor: string | null } = await this.api.get(
        `/api/v1/sessions?limit=1000&context_trace_id=${trace}${cursor && `&cursor=${cursor}`}`,
      );
      for (const { session_id } of page.data) alike.add(session_id);
      cursor = page.next_cursor;
    }
    for (const sessionId of earlier.filter((id) => alike.has(id))) {
      const stored = await this.api.all<{ event_id: string }>(`/api/v1/sessions/${sessionId}/events`);
      const missing = continuation(
        run,
        sessionId,
        stored.map(({ event_id }) => event_id),
      );
      if (missing && (missing.length === 0 || !this.taken.has(sessionId))) return { sessionId, missing };
    }
    return undefined;
  }
}
