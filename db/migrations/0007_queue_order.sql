-- When a job entered its queue, on the timer clock. Retries change due_at, so this gives the order.
ALTER TABLE jobs ADD queued_at timestamptz NOT NULL DEFAULT now();
UPDATE jobs SET queued_at = c.created_at FROM conversations c WHERE c.id = jobs.conversation;
CREATE INDEX jobs_order ON jobs (lane, queued_at, conversation);

-- The node's timer clock at seen_at.
ALTER TABLE nodes ADD timer_time timestamptz NOT NULL DEFAULT now();
