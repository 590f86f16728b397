import type { Details, Run } from './run.js';
import { fieldsOf, jsonIn, numberOf, textOf } from './values.js';
import type { Fields } from './values.js';

const ERROR_TEXT = /^\s*(?:(?:\w*(?:Error|Exception)|ERROR|error)(?::| executing| calling)|Traceback \(most recent)/;
const EXIT_CODE = /^\s*(?:exitcode: |The script ran, then exited with (?:Unix |POSIX )?exit code: )(-?\d+)/;

export function failure(error_type: string, text: string | undefined): Details {
  return { status: 'error', error_type, error_message: text?.trim().slice(0, 1000) };
}

/** Whether a message is what AutoGen's code executor answers. */
export function isCodeResult(text: string | undefined): boolean {
  return EXIT_CODE.test(text ?? '');
}

/** A tool's result. Logs seldom flag a failure, so it is mostly told from how the text begins. */
export function toolOutcome(output: string | undefined, flagged?: boolean): Details {
  const text = output ?? '';
  const exitCode = EXIT_CODE.exec(text)?.[1];
  if (exitCode !== undefined && exitCode !== '0') {
    const lastLine = text.slice(text.trimEnd().lastIndexOf('\n') + 1);
    return { output, ...failure(exitCode === '124' ? 'timeout' : 'exit_code', lastLine) };
  }
  const stated = text.startsWith('{') && text.includes('"error"') ? fieldsOf(jsonIn(text)).error : undefined;
  if (flagged ?? (Boolean(stated) || ERROR_TEXT.test(text))) {
    return { output, ...failure('tool_error', textOf(stated || text)) };
  }
  return { output, status: 'ok' };
}

export interface Verdict {
  name: string;
  score: number;
}

const VERDICT_KEYS = ['reward', 'is_correct', 'is_corrected', 'correct', 'success'];

/** How a benchmark judged the run, if the record says. */
export function verdictOf(record: Fields): Verdict | undefined {
  for (const name of VERDICT_KEYS) {
    const value = textOf(record[name])?.trim().toLowerCase();
    const score = value === 'true' ? 1 : value === 'false' ? 0 : numberOf(value);
    if (score !== undefined) return { name, score };
  }
  return undefined;
}

/** Ends a run with its verdict. One that scored nothing has failed. */
export function endJudged(run: Run, line: number, verdict: Verdict | undefined, details: Details): void {
  if (verdict)
    run.add(line, 'annotation', {
      name: verdict.name,
      timestamp: details.timestamp,
      attributes: { score: String(verdict.score) },
    });
  const failed = verdict && verdict.score <= 0 ? failure('wrong_result', `${verdict.name} is ${verdict.score}`) : {};
  run.end(line, { status: 'ok', ...failed, ...details });
}
