#!lua flags=allow-oom
-- Rewrite a resolved incident, unless it has been forgotten meanwhile. Open ones are the worker's to change.
-- ARGV: id, record
if call('ZSCORE', shared('resolved'), ARGV[1]) then
  call('HSET', shared('incidents'), ARGV[1], ARGV[2])
  announce('updated', ARGV[2])
end
