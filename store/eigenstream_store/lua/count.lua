#!lua flags=allow-oom
-- Add to the service's counters. ARGV: pairs of counter and amount
for i = 1, #ARGV, 2 do call('HINCRBYFLOAT', shared('counters'), ARGV[i], ARGV[i + 1]) end
