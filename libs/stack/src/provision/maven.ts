import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { javaHome, VERSIONS } from './cache.js';
import type { Workshop } from './workshop.js';

const PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1';
const SYSTEM_TRUST_STORE = '/etc/ssl/certs/java/cacerts';

async function maven(workshop: Workshop, args: string[]): Promise<void> {
  // conda's Java ignores the authorities that this machine trusts, a company proxy's among them.
  const trust = existsSync(SYSTEM_TRUST_STORE) ? `-Djavax.net.ssl.trustStore=${SYSTEM_TRUST_STORE}` : '';
  await workshop.run({
    program: join(workshop.tools.java, 'bin/mvn'),
    args: ['--batch-mode', '--quiet', '--strict-checksums', '-Dmaven.repo.local=maven', ...args],
    cwd: workshop.scratch,
    env: {
      JAVA_HOME: javaHome(workshop.tools),
      MAVEN_OPTS: `${trust} ${process.env['MAVEN_OPTS'] ?? ''}`,
    },
  });
}

const dependency = (group: string, artifact: string, version: string): string =>
  `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;

export async function installKafka(workshop: Workshop): Promise<void> {
  const pom = join(workshop.scratch, 'kafka.xml');
  await writeFile(
    pom,
    `<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>causelog</groupId><artifactId>kafka</artifactId><version>0</version>
      <dependencies>
        ${dependency('org.apache.kafka', 'kafka_2.13', VERSIONS.kafka)}
        ${dependency('org.apache.logging.log4j', 'log4j-slf4j-impl', VERSIONS.log4j)}
      </dependencies>
    </project>`,
  );
  await maven(workshop, [`--file=${pom}`, `${PLUGIN}:copy-dependencies`, `-DoutputDirectory=${workshop.tools.kafka}`]);
}

export async function installRegistry(workshop: Workshop): Promise<void> {
  await mkdir(workshop.tools.registry);
  await maven(workshop, [
    `${PLUGIN}:unpack`,
    `-Dartifact=io.apicurio:apicurio-registry-app:${VERSIONS.apicurio}:tar.gz:all`,
    `-DoutputDirectory=${workshop.tools.registry}`,
    `-DmarkersDirectory=${join(workshop.scratch, 'markers')}`,
  ]);
}
