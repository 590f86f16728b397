import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseJson, stringifyJson } from '#lib/events';
import { corpus, corpusFacts } from '../support/corpus.js';
import { keyValues, traces } from '../support/otlp.js';
import { useServer } from '../support/server.js';

const server = useServer();
const hex = (id: bigint | number | string, digits: number) =>
  typeof id === 'string' ? id.replace(/^0x/, '').padStart(digits, '0') : id.toString(16).padStart(digits, '0');

// The otel-* files hold real attributes in other envelopes, so their spans are put into OTLP's here.
function toSpan(trace: any, id: any, parent: any, name: string, attributes: object, failed: boolean) {
  return {
    traceId: hex(trace, 32),
    spanId: hex(id, 16),
    parentSpanId: parent ? hex(parent, 16) : '',
    name,
    attributes: keyValues(attributes),
    status: { code: failed ? 2 : 0 },
  };
}

function fromJaeger(span: any) {
  const tags = Object.fromEntries(span.tags.map((tag: any) => [tag.key, tag.value]));
  const parent = span.references?.find((reference: any) => reference.refType === 'CHILD_OF')?.spanID;
  return toSpan(span.traceID, span.spanID, parent, span.operationName, tags, tags.error === true);
}

function requestsOf(file: string): unknown[] {
  const text = readFileSync(`${corpus}/${file}`, 'utf8');
  if (file.endsWith('.jsonl')) return text.trim().split('\n').map(parseJson);
  const data: any = parseJson(text);
  if (file.startsWith('otlp-') || data.batches) return [data].flat();
  if (data.data) return [traces(data.data.flatMap((trace: any) => trace.spans.map(fromJaeger)))];
  const spans = data.spans
    ? data.spans.map((s: any) =>
        toSpan(s.context.trace_id, s.context.span_id, s.parent?.span_id, s.name, s.attributes, false),
      )
    : data.map((s: any) => toSpan(s.trace_id, s.span_id, s.parent_span_id, s.name, s.attributes, false));
  return [traces(spans)];
}

const files = Object.entries<any>(corpusFacts()).filter(([file]) => /^ot(lp|el)-/.test(file));

it.each(files)('%s has the counts and tokens of its facts', async (file, facts) => {
  const known = new Set((await server.all('/api/v1/sessions')).map((session: any) => session.session_id));
  for (const request of requestsOf(file)) {
    const headers = { 'content-type': 'application/json' };
    const response = await server.request('/v1/traces', { method: 'POST', headers, body: stringifyJson(request) });
    expect([response.status, await response.json()]).toEqual([200, {}]);
  }
  await server.settled();

  const sessions = (await server.all('/api/v1/sessions')).filter((session: any) => !known.has(session.session_id));
  const sum = (field: string) => sessions.reduce((total: number, session: any) => total + (session[field] ?? 0), 0);
  const graphs = sessions.map((session: any) => server.get(`/api/v1/sessions/${session.session_id}/graph?limit=1000`));
  const nodes = (await Promise.all(graphs)).flatMap((graph: any) => graph.nodes);
  const spans = nodes.filter((node) => node.kind !== 'missing');
  const gaps = new Set(nodes.filter((node) => node.kind === 'missing').map((node) => node.step_id));
  expect(facts).toMatchObject({
    traces: sessions.length,
    spans: spans.length,
    root_spans: spans.filter((node) => node.parent_step_id === null).length,
    spans_with_missing_parent: spans.filter((node) => gaps.has(node.parent_step_id)).length,
    error_spans: spans.filter((node) => node.status === 'error').length,
    llm_spans: spans.filter((node) => node.kind === 'llm').length,
    leaf_llm_spans: sum('llm_calls'),
    tool_calls: sum('tool_calls'),
    leaf_input_tokens: sum('input_tokens'),
    leaf_output_tokens: sum('output_tokens'),
  });
});
