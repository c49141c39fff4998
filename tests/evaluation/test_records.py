from autopu_optuna.evaluation.records import Records

RELEASED_HEADER = (
    "key,dataset,method,hidden,hiding,seed,fold,folds,tp,fp,fn,tn,average_precision,cpu_seconds,"
    "cache,trials,failed_trials,training_rows,hidden_positives,share_of_positives,"
    "share_in_unlabelled,estimates,genes,curve,table,definition,error\n"
)


def test_the_releases_results_file_is_read_and_gains_the_new_columns(tmp_path):
    line = 'k1,d,m,0.4,random,0,0,5,5,1,2,63,0.7,5.1,cold,9,0,283,12,0.1,0.04,,"{""a"":4}",,t,x,\n'
    (path := tmp_path / "results.csv").write_text(RELEASED_HEADER + line)
    before = Records(path).rows()["k1"]
    assert (before["genes"], before["table"], before["found"]) == ({"a": 4}, "t", None)
    Records(path).append({"key": "k2", "tp": 1, "found": 7})
    after = Records(path).rows()
    assert (after["k1"], after["k2"]["found"]) == (before, 7)
