\echo Use "CREATE EXTENSION gpusort" to load this file. \quit

--
-- Array functions
--


--
-- Monitoring
--


--
-- Activation
--
