import { Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD } from '@nestjs/core';
import { Exporter } from '#lib/exports';
import { Eraser, LedgerKeeper, Rebuilder } from '#lib/upkeep';
import { Verifier } from '#lib/verify';
import { KeyGuard } from './http/key.guard.js';
import { ProblemFilter } from './http/problems.js';
import { Intake } from './intake.service.js';
import { AccessController } from './routes/access.controller.js';
import { AlertsController } from './routes/alerts.controller.js';
import { EventsController } from './routes/events.controller.js';
import { ExportsController } from './routes/exports.controller.js';
import { LedgerController } from './routes/ledger.controller.js';
import { MetricsController } from './routes/metrics.controller.js';
import { OtlpController } from './routes/otlp.controller.js';
import { ParkedController } from './routes/parked.controller.js';
import { PrivacyController } from './routes/privacy.controller.js';
import { ServiceController } from './routes/service.controller.js';
import { SessionsController } from './routes/sessions.controller.js';

@Module({
  controllers: [
    ServiceController,
    EventsController,
    OtlpController,
    ParkedController,
    SessionsController,
    MetricsController,
    AlertsController,
    LedgerController,
    ExportsController,
    AccessController,
    PrivacyController,
  ],
  providers: [
    Intake,
    Exporter,
    Verifier,
    Rebuilder,
    Eraser,
    LedgerKeeper,
    { provide: APP_GUARD, useClass: KeyGuard },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class ApiModule {}
