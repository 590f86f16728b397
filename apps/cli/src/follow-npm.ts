/**
 * npm runs a script through a shell, which on Debian dies of SIGTERM without passing it on. So
 * under npm, the loss of our parent counts as that signal.
 */
export function followNpm(): void {
  if (!['start', 'stack', 'npx'].includes(process.env.npm_lifecycle_event ?? '')) return;
  const parent = process.ppid;
  const watch = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(watch);
    process.kill(process.pid, 'SIGTERM');
  }, 250).unref();
}
