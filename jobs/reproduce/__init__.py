"""`remora reproduce`: the papers' experiments, tables and figures."""
