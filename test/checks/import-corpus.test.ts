import { expect, it } from 'vitest';
import { corpus, corpusFacts } from '../support/corpus.js';
import { useServer } from '../support/server.js';

const server = useServer();
const facts = corpusFacts();
const filesOf = (prefix: string) => Object.keys(facts).filter((file) => file.startsWith(prefix));

async function importAll(files: string[]) {
  const { code, stdout, stderr } = await server.cli(['import', '--json', ...files.map((file) => `${corpus}/${file}`)]);
  expect(code, stderr).toBe(0);
  await server.settled();
  return JSON.parse(stdout).files;
}

/** The figures that the API gives for a session, under the names that the corpus uses. */
async function figuresOf(id: string, file: string) {
  const session = await server.get(`/api/v1/sessions/${id}`);
  const events = await server.all(`/api/v1/sessions/${id}/events`);
  const of = (...types: string[]) => events.filter(({ event_type }) => types.includes(event_type));
  const observations = of('tool.ended').filter(({ output }) => output !== null);
  const entries = file.startsWith('react')
    ? [...of('thought', 'tool.started'), ...observations]
    : of('message', 'thought', 'handoff');
  expect(session.missing_events).toBe(file.startsWith('otlp') ? null : 0);
  expect(session.conflicts).toBe(0);
  if (!/^(otlp|autogen-runtime)/.test(file)) expect(events.filter(({ timestamp }) => timestamp !== null)).toEqual([]);
  return {
    session,
    figures: {
      messages: entries.length,
      speakers: new Set(entries.map(({ agent }) => agent)).size,
      tool_calls: session.tool_calls,
      tool_errors: of('tool.ended').filter(({ status }) => status === 'error').length,
      code_executions: of('step.ended').filter(({ name }) => name === 'execute_code').length,
      ledgers: of('llm.ended').filter(({ name }) => name === 'ledger').length,
      llm_calls: session.llm_calls,
      leaf_llm_spans: session.llm_calls,
      spans: session.step_count,
      leaf_input_tokens: session.input_tokens ?? 0,
      leaf_output_tokens: session.output_tokens ?? 0,
      executed_tasks: of('task.started').map(({ name, attributes }) =>
        attributes.source_id ? `${attributes.source_id}: ${name}` : name,
      ),
    },
  };
}

async function expectRun(id: string, file: string, fact: any) {
  const { session, figures } = await figuresOf(id, file);
  const wanted = { llm_calls: fact.llm_input_reconstructed?.calls, ...fact };
  const names = Object.keys(figures).filter((name) => wanted[name] !== undefined);
  const pick = (from: any) => Object.fromEntries(names.map((name) => [name, from[name]]));
  expect(names.length).toBeGreaterThan(0);
  expect(pick(figures), `${file} ${id}`).toEqual(pick(wanted));
  if (fact.executed_tasks) expect(session.task_count).toBe(fact.executed_tasks.length);
  if (fact.question) expect(session.objective).toContain(fact.question.slice(0, 30).trim());
  for (const label of ['task_id', 'trial', 'question_idx']) {
    if (label in fact) expect(session.attributes[label]).toBe(String(fact[label]));
  }
  const { reward, correct, outcome } = fact.label ?? {};
  const verdict = outcome === undefined ? (reward ?? correct) : outcome === 'CORRECT';
  if (verdict !== undefined) expect(session.status).toBe(verdict ? 'ok' : 'error');
}

it.each(['autogen-', 'babyagi-', 'react-', 'tau-', 'otlp-'])(
  '%s files import with their counts and tokens',
  async (prefix) => {
    const files = filesOf(prefix);
    expect(files.length).toBeGreaterThan(0);
    const before = (await server.all('/api/v1/sessions')).length;
    const reports = await importAll(files);
    let runs = 0;
    for (const [index, file] of files.entries()) {
      const wanted = facts[file].runs ?? [facts[file]];
      const { sessions } = reports[index];
      expect(sessions, file).toHaveLength(wanted.length);
      for (let at = 0; at < wanted.length; at += 8) {
        await Promise.all(
          wanted.slice(at, at + 8).map((fact: any, n: number) => expectRun(sessions[at + n].session_id, file, fact)),
        );
      }
      runs += wanted.length;
    }
    const stored = await server.all('/api/v1/sessions');
    expect(stored).toHaveLength(before + runs);

    expect(await importAll(files)).toEqual(reports);
    const counts = (sessions: any[]) => sessions.map(({ session_id, event_count }) => [session_id, event_count]);
    expect(counts(await server.all('/api/v1/sessions'))).toEqual(counts(stored));
  },
);
