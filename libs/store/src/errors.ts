const code = (error: unknown): string => String((error as { code?: unknown } | null)?.code ?? '');

/** The database could not be reached, or cannot work just now. The same call may succeed later. */
export function isUnavailable(error: unknown): boolean {
  // Connection faults, rollbacks, exhausted resources, shutdowns, I/O, a standby, a database being restored, and the socket's own errors.
  if (/^(08|40|53|57|58|25006|55000|3D000|E[A-Z_]+$)/.test(code(error))) return true;
  return (
    error instanceof Error &&
    /^Connection terminated|timeout exceeded when trying to connect|not queryable/.test(error.message)
  );
}

/** The database refused a value, and always will. */
export function isBadData(error: unknown): boolean {
  return /^(22|54)/.test(code(error));
}
