import type { MigrationInterface, QueryRunner } from 'typeorm';

// These stop mistakes and a misused connection. They do not stop the database's owner; the ledger catches that.
const GUARDS = `
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE insufficient_privilege USING MESSAGE = format('%s is refused: the audit trail is append-only', TG_OP);
END $$;

CREATE FUNCTION is_expired(session_key bigint, number bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM sessions WHERE key = session_key AND number < expired_before);

CREATE FUNCTION is_erased(session_key bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM sessions WHERE key = session_key AND (salt IS NULL OR next_number = expired_before));

CREATE TRIGGER no_delete BEFORE DELETE ON events FOR EACH ROW
  WHEN (NOT is_expired(OLD.session_key, OLD.number)) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_delete BEFORE DELETE ON contents FOR EACH ROW
  WHEN (NOT is_erased(OLD.session_key)) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_delete BEFORE DELETE ON messages FOR EACH ROW
  WHEN (NOT is_erased(OLD.session_key)) EXECUTE FUNCTION refuse_change();

CREATE TRIGGER no_change BEFORE UPDATE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_change BEFORE UPDATE OR TRUNCATE ON contents EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_change BEFORE UPDATE OR TRUNCATE ON messages EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON checkpoints EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_change
  BEFORE UPDATE OF id, project_id, received_at, size, root, key_id, mac, spans, leaves OR DELETE OR TRUNCATE ON segments
  EXECUTE FUNCTION refuse_change();

ALTER TABLE projects ADD verified_segments bigint NOT NULL DEFAULT 0;
`;

export class AppendOnly1798848060000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(GUARDS);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP FUNCTION refuse_change, is_expired, is_erased CASCADE; ALTER TABLE projects DROP verified_segments',
    );
  }
}
