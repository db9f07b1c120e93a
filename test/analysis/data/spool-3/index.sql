BEGIN TRANSACTION;
CREATE TABLE cause_totals (
        grouping TEXT, day TEXT, name TEXT, code TEXT, jobs INTEGER, lost_core_hours REAL,
        PRIMARY KEY (grouping, day, name, code)) WITHOUT ROWID;
INSERT INTO "cause_totals" VALUES('account','2026-11-02','physics','imbalance',1,1.5);
INSERT INTO "cause_totals" VALUES('account','2026-12-29','(none)','incomplete',1,0.0);
INSERT INTO "cause_totals" VALUES('application','2026-11-02','uneven','imbalance',1,1.5);
INSERT INTO "cause_totals" VALUES('application','2026-12-29','ring','incomplete',1,0.0);
INSERT INTO "cause_totals" VALUES('user','2026-11-02','root','imbalance',1,1.5);
INSERT INTO "cause_totals" VALUES('user','2026-12-29','root','incomplete',1,0.0);
CREATE TABLE causes (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, position INTEGER NOT NULL,
        code TEXT NOT NULL, lost_core_hours REAL, sentence TEXT NOT NULL,
        PRIMARY KEY (job, position));
INSERT INTO "causes" VALUES(1,0,'imbalance',1.5,'Imbalance: about 1,350 s of 3,600 s. Rank 0 works for 3,600 s and the others on average for 1,800 s. Give it less of the work; `peerscope run --critical-path` names the code.');
INSERT INTO "causes" VALUES(4,0,'incomplete',NULL,'Incomplete: ranks 0-1 ended after 12.6 s without finishing MPI. If it met its time limit, cure any other cause before you ask for more; else look in its output for why it ended. `peerscope postmortem RUN` has each rank''s last call and stack.');
CREATE TABLE days (day TEXT PRIMARY KEY, changed INTEGER, is_summed INTEGER NOT NULL);
INSERT INTO "days" VALUES('2026-11-02',NULL,1);
INSERT INTO "days" VALUES('2026-11-03',NULL,1);
INSERT INTO "days" VALUES('2026-12-29',NULL,1);
CREATE TABLE jobs (
        id INTEGER PRIMARY KEY, day TEXT NOT NULL, uid INTEGER NOT NULL, launch TEXT NOT NULL,
        file TEXT, signature TEXT NOT NULL,
        user TEXT NOT NULL, application TEXT NOT NULL, account TEXT NOT NULL, partition TEXT,
        batch_id TEXT, batch_step TEXT, started TEXT, ending TEXT NOT NULL,
        is_partial INTEGER NOT NULL, ranks INTEGER NOT NULL, nodes INTEGER NOT NULL,
        cores INTEGER NOT NULL, seconds REAL NOT NULL, core_hours REAL NOT NULL,
        mpi_core_hours REAL NOT NULL, lost_core_hours REAL NOT NULL, uses TEXT NOT NULL DEFAULT '{}',
        UNIQUE (day, uid, launch));
INSERT INTO "jobs" VALUES(1,'2026-11-02',0,'0000000000000001',NULL,'1 12056 1793584800000000000','root','uneven','physics',NULL,'1',NULL,'2026-11-02T01:00:00Z','finished',0,4,1,4,3600.0,4.0,1.5,1.5,'{}');
INSERT INTO "jobs" VALUES(2,'2026-11-03',0,'0000000000000002',NULL,'1 24408 1793674800000000000','root','healthy','physics',NULL,'2',NULL,'2026-11-03T01:00:00Z','finished',0,8,1,8,7200.0,16.0,0.8,0.0,'{}');
INSERT INTO "jobs" VALUES(3,'2026-12-29',0,'83d9c509b057a64a','none.83d9c509b057a64a.80af1396d4750ac0.run','1 880 1798746324493182577','root','ring','(none)',NULL,NULL,NULL,'2026-12-29T14:16:32Z','finished',1,2,1,2,0.028794946,1.59971922222222223434e-05,0.0,0.0,'{}');
INSERT INTO "jobs" VALUES(4,'2026-12-29',0,'b59eb20a6703b3e6','none.b59eb20a6703b3e6.bca615d895c7fbab.part','1 2712 1798746324493288295','root','ring','(none)',NULL,NULL,NULL,'2026-12-29T14:16:33Z','killed',1,2,1,2,12.643348216,7.0240823422222219835e-03,0.0,0.0,'{}');
CREATE TABLE libraries (
        job INTEGER REFERENCES jobs ON DELETE CASCADE, path TEXT, core_hours REAL NOT NULL,
        PRIMARY KEY (job, path)) WITHOUT ROWID;
CREATE TABLE nodes (
        job INTEGER REFERENCES jobs ON DELETE CASCADE, node TEXT, core_hours REAL NOT NULL,
        slowness REAL, failed_first INTEGER NOT NULL, chance REAL NOT NULL,
        PRIMARY KEY (job, node)) WITHOUT ROWID;
INSERT INTO "nodes" VALUES(3,'vm',1.59971922222222223434e-05,NULL,0,0.0);
INSERT INTO "nodes" VALUES(4,'vm',7.0240823422222219835e-03,NULL,0,0.0);
CREATE TABLE skipped (
        day TEXT NOT NULL, uid INTEGER NOT NULL, launch TEXT, file TEXT NOT NULL, signature TEXT,
        reason TEXT NOT NULL, files INTEGER NOT NULL, UNIQUE (day, uid, launch));
CREATE TABLE totals (
        grouping TEXT, day TEXT, name TEXT, jobs INTEGER, unfinished_jobs INTEGER,
        partial_jobs INTEGER, core_hours REAL, mpi_core_hours REAL, lost_core_hours REAL,
        unfinished_core_hours REAL, PRIMARY KEY (grouping, day, name)) WITHOUT ROWID;
INSERT INTO "totals" VALUES('account','2026-11-02','physics',1,0,0,4.0,1.5,1.5,0.0);
INSERT INTO "totals" VALUES('account','2026-11-03','physics',1,0,0,16.0,0.8,0.0,0.0);
INSERT INTO "totals" VALUES('account','2026-12-29','(none)',2,1,2,7.04007953444444386364e-03,0.0,0.0,7.0240823422222219835e-03);
INSERT INTO "totals" VALUES('application','2026-11-02','uneven',1,0,0,4.0,1.5,1.5,0.0);
INSERT INTO "totals" VALUES('application','2026-11-03','healthy',1,0,0,16.0,0.8,0.0,0.0);
INSERT INTO "totals" VALUES('application','2026-12-29','ring',2,1,2,7.04007953444444386364e-03,0.0,0.0,7.0240823422222219835e-03);
INSERT INTO "totals" VALUES('user','2026-11-02','root',1,0,0,4.0,1.5,1.5,0.0);
INSERT INTO "totals" VALUES('user','2026-11-03','root',1,0,0,16.0,0.8,0.0,0.0);
INSERT INTO "totals" VALUES('user','2026-12-29','root',2,1,2,7.04007953444444386364e-03,0.0,0.0,7.0240823422222219835e-03);
CREATE TABLE use_totals (
        grouping TEXT, day TEXT, name TEXT, start_up REAL, computing REAL, files REAL, kernel REAL, asleep REAL, mpi REAL, mpi_io REAL, processor_wait REAL, stopped REAL, finished REAL, shut_down REAL, unused REAL,
        PRIMARY KEY (grouping, day, name)) WITHOUT ROWID;
CREATE INDEX worst ON jobs (lost_core_hours, core_hours, day);
CREATE INDEX worst_by_application ON jobs (application, lost_core_hours, core_hours, day);
CREATE INDEX worst_by_user ON jobs (user, lost_core_hours, core_hours, day);
CREATE INDEX worst_by_account ON jobs (account, lost_core_hours, core_hours, day);
COMMIT;
PRAGMA user_version = 3;
