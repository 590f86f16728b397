export interface Cause {
  kind: 'depends_on' | 'triggered_by' | 'handoff_from' | 'retry_of';
  step_id: string;
  session_id?: string;
}

export interface Message {
  role: string;
  content?: unknown;
  name?: string | null;
  tool_calls?: unknown;
  tool_call_id?: string | null;
}

/** An event's fields, by their names on the wire. Where text is expected, any other value is recorded as JSON. */
export interface Fields {
  name?: string;
  agent?: string;
  input?: unknown;
  output?: unknown;
  messages?: readonly Message[];
  attributes?: Record<string, unknown>;
  status?: 'ok' | 'error' | 'cancelled' | 'dropped';
  error_type?: string;
  error_message?: string;
  provider?: string;
  model_requested?: string;
  model_served?: string;
  /** All of the input, cached tokens included. */
  input_tokens?: number;
  /** All of the output, reasoning included. */
  output_tokens?: number;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
  reasoning_tokens?: number;
  cost_usd?: number;
  causes?: readonly Cause[];
  step_id?: string;
  parent_step_id?: string | null;
}

/** Where in a run some code is. It is plain data, and can be sent to another thread, process or machine. */
export interface Context {
  session_id: string;
  step_id: string | null;
  context_trace_id: string | null;
  agent: string | null;
}
