import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { z } from 'zod';
import { writePrivateFile } from './system/files.js';

export const LOOPBACK = '127.0.0.1';

/** Not the services' usual ports, which a developer's own copies may hold. */
export const DEFAULT_PORTS = {
  postgres: 4732,
  redis: 4779,
  registry: 4781,
  kafka: 4792,
  kafkaController: 4793,
} as const;

type PortName = keyof typeof DEFAULT_PORTS;
export type Ports = Record<PortName, number>;
export type PortChoice = 'default' | 'free';

const NAMES = Object.keys(DEFAULT_PORTS) as PortName[];
const portsSchema = z.record(z.enum(NAMES), z.int().min(1).max(65535));

export function isFree(port: number, host: string = LOOPBACK): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen(port, host, () => server.close(() => resolve(true)));
  });
}

/** Below the ephemeral range, where any outgoing connection could take it between two runs. */
export async function freePort(except: number[] = []): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(20_000, 32_000);
    if (!except.includes(port) && (await isFree(port))) return port;
  }
  throw new Error(`Cannot listen on ${LOOPBACK}.`);
}

/** A default port that is taken gives way to a free one. */
export async function choosePorts(choice: PortChoice): Promise<Ports> {
  const ports: Ports = { ...DEFAULT_PORTS };
  for (const name of NAMES) {
    if (choice === 'free' || !(await isFree(ports[name]))) {
      ports[name] = await freePort(Object.values(ports));
    }
  }
  return ports;
}

/** Chooses ports on the first start and keeps them, because producers are set up with them. */
export async function loadPorts(file: string, choice: PortChoice): Promise<Ports> {
  if (existsSync(file)) {
    try {
      return portsSchema.parse(JSON.parse(await readFile(file, 'utf8')));
    } catch (cause) {
      const names = NAMES.join(', ');
      throw new Error(`${file} must give a port for each of ${names}. Mend or delete it.`, { cause });
    }
  }
  const ports = await choosePorts(choice);
  await writePrivateFile(file, `${JSON.stringify(ports, null, 2)}\n`);
  return ports;
}
