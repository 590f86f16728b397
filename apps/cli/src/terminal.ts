/** A failure that the user can act on. Shown as its message alone. */
export class CommandError extends Error {}

/** Text on one line that cannot move the cursor, change colours or reorder what follows it. */
export function plain(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export interface ProgressBar {
  update(done: number, total?: number | null): void;
  /** Clears the line; call it before printing anything else. */
  finish(): void;
}

const BAR_WIDTH = 24;
const REDRAW_MS = 80;

/** Drawn on standard error, and only on a terminal. Without a total it shows the count. */
export function progressBar(label: string, total: number | null = null): ProgressBar {
  const { stderr } = process;
  let drawnAt = 0;
  return {
    update(done, whole = total) {
      if (!stderr.isTTY || Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      const share = whole ? Math.min(done / whole, 1) : null;
      const bar =
        share === null
          ? done.toLocaleString('en')
          : `[${'#'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH)}] ${Math.floor(share * 100)}%`;
      stderr.write(`\r\x1b[K${`${bar} ${plain(label)}`.slice(0, (stderr.columns || 80) - 1)}`);
    },
    finish() {
      if (drawnAt > 0) stderr.write('\r\x1b[K');
      drawnAt = 0;
    },
  };
}
