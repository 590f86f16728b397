import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { type Restartable, supervise } from '../src/supervise.js';

afterEach(() => vi.restoreAllMocks());

function supervised(start: () => Promise<void> = async () => {}) {
  const target = { onCrash: undefined as Restartable['onCrash'], start: vi.fn(start) };
  const giveUp = vi.fn();
  const stopping = new AbortController();
  supervise('api', target, { log() {}, giveUp, signal: stopping.signal }, [1, 1]);
  const crash = async () => {
    target.onCrash?.();
    await sleep(50);
  };
  return { start: target.start, giveUp, stopping, crash };
}

test('gives up on a process that keeps dying young', async () => {
  const { start, giveUp, crash } = supervised();
  await crash();
  await crash();
  expect(giveUp).not.toHaveBeenCalled();
  await crash();
  expect(start).toHaveBeenCalledTimes(2);
  expect(giveUp).toHaveBeenCalledExactlyOnceWith(new Error('api failed 3 times in a row.'));
});

test('a start that fails counts as a death', async () => {
  const { start, giveUp, crash } = supervised(() => Promise.reject(new Error('port taken')));
  await crash();
  await vi.waitFor(() => expect(giveUp).toHaveBeenCalledOnce());
  expect(start).toHaveBeenCalledTimes(2);
});

test('rare crashes never add up', async () => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  const { start, giveUp, crash } = supervised();
  for (let hour = 1; hour <= 5; hour++) {
    clock.mockReturnValue(hour * 3_600_000);
    await crash();
  }
  expect(start).toHaveBeenCalledTimes(5);
  expect(giveUp).not.toHaveBeenCalled();
});

test('nothing is restarted once the stack is stopping', async () => {
  const { start, giveUp, stopping, crash } = supervised();
  const crashed = crash();
  stopping.abort();
  await crashed;
  expect(start).not.toHaveBeenCalled();
  expect(giveUp).not.toHaveBeenCalled();
});
